"""Draws the pictures of flattening.md: python docs/figures/flattening.py"""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from saddlery_problems.flattening import flatten, intrinsic


def save(name: str, rows: list[list[np.ndarray]]) -> None:
    sheet = np.vstack(
        [np.hstack([np.pad(one, [(2, 2), (2, 2), (0, 0)], constant_values=255) for one in row]) for row in rows]
    )
    Image.fromarray(sheet).save(Path(__file__).with_name(name), quality=78, optimize=True)


def parts(photo: np.ndarray) -> list[np.ndarray]:
    found = intrinsic(photo)
    light = np.dstack([found.light] * 3)
    return [found.reflectance, np.uint8(255 * np.minimum(light / np.quantile(light, 0.995), 1))]


if __name__ == "__main__":
    originals = data.coffee(), data.astronaut()[:341], data.chelsea()
    photos = [np.asarray(Image.fromarray(photo).resize((420, 280))) for photo in originals]
    save("flattening.jpg", [[photo, flatten(photo).image, flatten(photo, smooth=True).image] for photo in photos[::2]])
    save("flattening-intrinsic.jpg", [[photo, *parts(photo)] for photo in photos[:2]])

"""How near `flatten`'s sparser windows come to the whole one: python benchmarks/flattening.py"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from saddlery_problems.flattening import flatten
from tables import table


def windows(image: np.ndarray) -> None:
    """In grey levels of 255."""
    whole, rows = flatten(image, pairs=60).result, []
    for pairs in 4, 12:
        x = flatten(image, pairs=pairs).result.x
        rows.append([str(pairs), f"{255 * np.sqrt(np.mean((x - whole.x) ** 2)):.1f}"])
    rows.append(["the input", f"{np.sqrt(np.mean((np.moveaxis(image, 2, 0) - 255 * whole.x) ** 2)):.1f}"])
    table(["Pairs", "Root mean square distance from the answer for 60"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, help="A photograph of about 481 by 321. By default, coffee.")
    path = parser.parse_args().image
    windows(np.asarray(Image.open(path) if path else Image.fromarray(data.coffee()).resize((481, 321))))

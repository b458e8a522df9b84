"""Redraws the pictures of docs/objects.md beside this file: python docs/figures/guide.py FOLDER

FOLDER has the sets `dsb2018` and `bbbc010`, each with images/ID.png.
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps
from skimage import data
from skimage.io import imread

from saddlery_problems import find_objects, write_objects
from saddlery_problems.images.contrast import viewable

HERE, SIDE = Path(__file__).parent, 440


def overlay(image, **hints):
    with tempfile.TemporaryDirectory() as folder:
        objects = find_objects(image, **hints)
        print(len(objects), objects.settings, objects.table[4:8])
        return Image.open(write_objects(objects, "image", folder, image)["overlay"]).convert("RGB")


def save(name, *pictures):
    row = Image.new("RGB", ((SIDE + 6) * len(pictures) - 6, SIDE), "white")
    for place, picture in enumerate(pictures):
        row.paste(ImageOps.fit(picture, (SIDE, SIDE), Image.Resampling.LANCZOS), ((SIDE + 6) * place, 0))
    row.save(HERE / name, quality=80)


if __name__ == "__main__":

    def read(collection, name):
        return imread(Path(sys.argv[1], collection, "images", f"{name}.png"))

    nuclei = read("dsb2018", "295ac4ecf2")
    plain = Image.fromarray(viewable(nuclei[..., None])[..., 0])
    save("guide.jpg", plain, overlay(nuclei, shape="ellipse"))
    worms = read("bbbc010", "A05")[40:480, 135:575]
    save("kinds.jpg", overlay(worms, shape="worm"), overlay(read("dsb2018", "0e4c2e2780")[..., :3], shape="ellipse"))
    overlay(data.coins()).save(HERE.parent / "coins.jpg", quality=80)

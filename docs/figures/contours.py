"""Redraws the picture of docs/contours.md beside this file: python docs/figures/contours.py"""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data

from saddlery_problems.contours.hierarchies import hierarchy
from saddlery_problems.embedding.outputs import overlay

WIDTH, HEIGHT, GAP = 420, 280, 6

sheet = Image.new("RGB", (3 * (WIDTH + GAP) - GAP, 2 * HEIGHT + GAP), "white")
for row, photograph in enumerate([data.coffee(), data.rocket()]):
    image = np.asarray(Image.fromarray(photograph).resize((WIDTH, HEIGHT)))
    found = hierarchy(image)
    contours = Image.fromarray(np.uint8(255 * (1 - ndimage.maximum_filter(found.ucm, 2) ** 2)))
    for column, picture in enumerate([contours, *(overlay(image, found.labels(level)) for level in (0.3, 0.5))]):
        sheet.paste(picture, (column * (WIDTH + GAP), row * (HEIGHT + GAP)))
sheet.save(Path(__file__).with_suffix(".jpg"), quality=72)

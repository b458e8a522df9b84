"""Redraws learning.jpg beside this file: two of six rendered scenes, and the contact sheet learned from all six."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from saddlery_problems import learn_templates
from saddlery_problems.learning.sheet import write_sheet

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from learning_scenes import planted

_, images, options = planted("standard", 3)
with tempfile.TemporaryDirectory() as folder:
    write_sheet(Path(folder, "sheet.png"), learn_templates(images, **options))
    sheet = Image.open(Path(folder, "sheet.png")).copy()
picture = Image.new("L", (400 + sheet.width, 192), 255)
for place, image in enumerate(images[:2]):
    picture.paste(Image.fromarray(np.uint8(255 - 215 * image)), (200 * place, 0))
picture.paste(sheet, (400, (192 - sheet.height) // 2))
picture.save(Path(__file__).with_suffix(".jpg"), quality=85)

"""What `saddlery contours` does with one file."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

from saddlery.commands.outputs import Outputs, names_in, staged
from saddlery_problems.contours.hierarchies import hierarchy
from saddlery_problems.contours.methods import DEFAULT_LEVEL
from saddlery_problems.contours.page import page
from saddlery_problems.embedding.outputs import write_overlay, write_regions
from saddlery_problems.image_commands import bar_lines, counted, output_name
from saddlery_problems.images import read_picture
from saddlery_problems.images.bars import with_bar, without_bar
from saddlery_problems.images.stacks import Pixels
from saddlery_problems.objects.outputs import fingerprint


def _read_edges(path: Path) -> Pixels:
    """Whole numbers count up to the file's full scale, and floats are taken as they are."""
    picture = read_picture(path)
    return np.asarray(picture.pixels.mean(axis=2) / picture.white)


def write_contours(
    image: Path,
    name: str,
    inputs: Collection[str],
    level: float | None,
    regions: int | None,
    method: str | None,
    edges: Path | None,
    backend: str,
    out: Path,
    **choices: Any,
) -> Outputs:
    picture = read_picture(image, all_channels=True, **choices)
    pixels, own = picture.pixels, without_bar(_read_edges(edges), picture) if edges else None
    beside = names_in(out, [*inputs, str(edges.resolve())] if edges else inputs)
    with staged(name := output_name(name, choices), out, fingerprint(pixels), beside) as outputs:
        found = hierarchy(pixels, method, edges=own, backend=backend)
        level = found.level_for(regions) if regions else DEFAULT_LEVEL if level is None else level
        labels = found.labels(level)
        outputs.path("page", ".contours.html").write_text(page(found, click.format_filename(name), level), "utf-8")
        contours = Image.fromarray(with_bar(np.rint(found.ucm * 65535).astype(np.uint16), picture.bar))
        contours.save(outputs.path("contours", ".contours.png"), compress_level=1)
        write_regions(outputs.path("labels", ".contours.labels.tif"), with_bar(labels, picture.bar, -1))
        write_overlay(outputs.path("overlay", ".contours.overlay.png"), found.photo.levels, labels)
    count = int(labels.max()) + 1
    outputs.facts |= {"regions": count, "level": level}
    outputs.lines.append(f"{counted(count, 'region')} at level {level:.3f}; the page shows every level")
    outputs.lines += bar_lines(picture.bar)
    return outputs

"""`saddlery cover` on a huge image: settings from a sample of it, the tiled run, and a table."""

import glob
import math
import shutil
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import click
import numpy as np
from skimage.filters import threshold_otsu

from saddlery import InputError
from saddlery.arrays import Floats, Indices, Shape
from saddlery.commands.outputs import staged
from saddlery.commands.summary import echo_json, resumable, values_line, written_lines
from saddlery.files import claimed
from saddlery.result import SUCCESSES, Record
from saddlery_problems.image_commands import counted, output_name
from saddlery_problems.images.contrast import viewable
from saddlery_problems.objects.arguments import is_label_image
from saddlery_problems.objects.dictionary import Dictionary
from saddlery_problems.objects.finding import pose
from saddlery_problems.objects.found import geometry, physical_columns
from saddlery_problems.objects.jobs import Cover
from saddlery_problems.objects.outputs import write_table
from saddlery_problems.objects.overlay import drawn
from saddlery_problems.objects.pieces import Piece, zoomed
from saddlery_problems.objects.thresholds import find_foreground
from saddlery_problems.objects.twins import are_twins
from saddlery_problems.tiling.covering import cover_tiles
from saddlery_problems.tiling.layout import Box, Layout
from saddlery_problems.tiling.sources import SAMPLE_SIDE, Source


def _levels(sample: Floats, cover: Cover) -> tuple[float, float]:
    """Those of the background and the objects: the middle half of the way between the two classes' means."""
    if not np.ptp(sample):
        raise InputError("the sampled parts of the image are blank, so its levels are unknown; give --levels")
    if len(np.unique(sample)) > 2 and is_label_image(sample):
        return 0.0, 1.0
    bright = sample > threshold_otsu(sample)
    low, high = sample[~bright].mean(), sample[bright].mean()
    polarity = cover.polarity or find_foreground(viewable(sample) / 255).polarity
    ends = float(0.75 * low + 0.25 * high), float(0.25 * low + 0.75 * high)
    return ends if polarity == "bright" else ends[::-1]


class _Templates(NamedTuple):
    masks: list[Any]
    mu: float
    is_family: bool
    """They stand for a range of shapes in square pixels. A user's own templates count pixel for pixel."""


def _templates(f: Floats, cover: Cover, spacing: tuple[float, ...] | None) -> _Templates:
    """The templates at full size, and mu, as `find_objects` would choose them for this foreground."""
    shapes = cover.shapes
    is_outlined = isinstance(shapes, Dictionary) and shapes.outlined
    if isinstance(shapes, Dictionary):
        shapes = shapes.variants()
    elif not shapes and cover.shape in ("worm", "ball", "ellipsoid"):
        raise InputError(f"--shape {cover.shape} cannot be covered by tiles")
    mu = cover.mu if cover.mu is not None else getattr(cover.shapes, "mu", None)
    found = pose(
        f, shapes or cover.shape, None if shapes else cover.diameter, foreground=f, spacing=spacing, mu=mu
    ).data
    masks = shapes or [outline.mask() for outline in found["detail"]["outlines"]]
    return _Templates(masks, found["settings"]["mu"], is_outlined or not shapes)


def _centred(template: Floats, height: float) -> Piece:
    """Its mask in pixels that are `height` times as high as its own."""
    if height != 1:
        reach = math.ceil(len(template) / height / 2)
        rows = np.rint(height * np.arange(-reach, reach + 1)).astype(int) + len(template) // 2
        template = template[rows.clip(0, len(template) - 1)] * ((rows >= 0) & (rows < len(template)))[:, None]
    mask = template >= template.max() / 2
    return Piece((-(mask.shape[0] // 2), -(mask.shape[1] // 2)), mask)


def _placed(placements: Indices, pieces: list[Piece], box: Box) -> list[Piece]:
    """Their corners count from the box's."""
    corners = (placements[:, 1:] - box[:2] + np.array([piece.corner for piece in pieces])[placements[:, 0]]).tolist()
    return [Piece(tuple(at), pieces[k].mask) for k, at in zip(placements[:, 0].tolist(), corners, strict=True)]


def _longest(pieces: list[Piece]) -> int:
    return max(int(side) for piece in pieces for side in piece.mask.shape)


def _without_twins(placements: Indices, pieces: list[Piece], shape: Shape) -> Indices:
    """As for a whole image, but one part at a time. Each decides on the placements that are centred in it."""
    margin, kept = 2 * _longest(pieces), np.ones(len(placements), bool)
    for part in Layout(shape, max(2 * SAMPLE_SIDE, 4 * margin)).tiles:
        frame = part.grown(margin) & Box(0, 0, *shape)
        near = np.flatnonzero(kept & frame.holds(placements))
        twins = near[are_twins(_placed(placements[near], pieces, frame), frame.shape)]
        kept[twins[part.holds(placements[twins])]] = False
    return placements[kept]


def _moved(size: dict[str, float], down: float, across: float) -> dict[str, float]:
    return size | {"x": size["x"] + across, "y": size["y"] + down}


def _write_table(
    path: Path, placements: Indices, pieces: list[Piece], spacing: tuple[float, ...] | None, unit: str
) -> None:
    sides = np.broadcast_to(spacing or 1.0, 2)
    in_pixels, in_units = ([geometry(piece, grid) for piece in pieces] for grid in (np.ones(2), sides))
    down, across = sides.tolist()

    def cells(k: int, row: int, column: int) -> dict[str, Any]:
        physical = physical_columns(_moved(in_units[k], row * down, column * across), unit) if spacing else {}
        return _moved(in_pixels[k], row, column) | {"template": k} | physical

    rows = ({"id": number} | cells(*placement) for number, placement in enumerate(placements.tolist(), 1))
    write_table(path, ["id", *cells(0, 0, 0)], rows)


def _write_sample(path: Path, placements: Indices, pieces: list[Piece], box: Box, sample: Floats) -> None:
    shown = np.flatnonzero(box.grown(_longest(pieces) // 2).holds(placements))
    numbered = zip((shown + 1).tolist(), _placed(placements[shown], pieces, box), strict=True)
    visible = [(number, piece) for number, piece in numbered if piece.within(box.shape)[1].any()]
    drawn(viewable(sample), visible, SAMPLE_SIDE).save(path, compress_level=3)


def cover_by_tiles(
    image: Path, cover: Cover, levels: tuple[float, float] | None, out: Path, as_json: bool, **options: Any
) -> NoReturn:
    source = Source.of(image, **cover.choices)
    sample, spacing = source.values(box := source.busiest()), cover.spacing(source.spacing, 2)
    levels = levels or _levels(sample, cover)
    templates, mu, is_family = _templates(source.with_levels(levels).foreground(box), cover, spacing)
    height = spacing[0] / spacing[-1] if spacing and is_family else 1.0
    square = max(1, round(source.shape[0] * height)), source.shape[1]
    options["rows"] = None if square == source.shape else square[0]
    origin = ascii([image.resolve(), source.stamp()])
    settings = ascii(
        [origin, levels, mu, square, [np.asarray(one).tolist() for one in templates], options["tol"], options["tile"]]
    )
    folder = out / f".{image.name}.tiles-{sha256(settings.encode()).hexdigest()[:12]}"
    with claimed(folder.with_name(f"{folder.name}-outputs")):  # until the folder is gone
        with resumable():
            found = cover_tiles(image, templates, mu, folder, levels=levels, progress=True, **cover.choices, **options)
        pieces = [_centred(np.asarray(template, float), height) for template in templates]
        placements = found.placements.copy()
        placements[:, 1:] = (
            zoomed(placements[:, 1:], square, source.shape).round().clip(0, np.subtract(source.shape, 1))
        )
        placements = placements[np.lexsort(placements.T[[2, 1]])]
        if is_family:
            placements = _without_twins(placements, pieces, source.shape)
        with staged(output_name(image.name, cover.choices), out, origin) as outputs:
            _write_table(outputs.path("table", ".objects.csv"), placements, pieces, spacing, cover.unit)
            _write_sample(outputs.path("overlay", ".overlay.png"), placements, pieces, box, sample)
        shutil.rmtree(folder)
    for other in sorted(out.glob(f".{glob.escape(image.name)}.tiles-*")):
        click.echo(f"{other} holds an unfinished run with other settings. Delete it unless that is to go on.", err=True)
    if as_json:
        names = "primal", "dual", "gap", "tol", "objective", "excess", "status", "tiles", "passes", "seconds"
        facts = {"count": len(placements), "levels": levels, "mu": mu, "overlay_box": box}
        facts |= {"pixel_size": spacing, "unit": cover.unit}
        echo_json(facts | {name: getattr(found, name) for name in names} | outputs.files)
    else:
        settings = f"--levels {levels[0]:.6g} {levels[1]:.6g} --mu {mu:.1f}"
        lines = [
            counted(len(placements), "object"),
            f"settings     {settings}, with {counted(len(pieces), 'template')}",
            f"0/1 answer   is within {found.excess:.3%} of the best",
            values_line(Record(0, 0, found.primal, found.dual, found.gap), is_convex=True),
            f"run          {found.status} on {counted(found.tiles, 'tile')}, {found.seconds:.1f} s",
            f"tolerance    {found.tol:.1e}",
            f"overlay      shows rows {box.top} to {box.bottom} and columns {box.left} to {box.right}",
        ]
        click.echo("\n".join([*lines, *written_lines(outputs.files)]))
    raise click.exceptions.Exit(0 if found.status in SUCCESSES else 3)

"""What `saddlery segment` does: from a file to a job, and from the solved job to files and a summary."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from saddlery import EmbeddingProblem, EnergyResult
from saddlery.cli import Job, Outputs
from saddlery_problems.embedding.outputs import channel_sheet, write_overlay, write_regions
from saddlery_problems.embedding.photos import Levels, photo_of
from saddlery_problems.embedding.segmentation import QUICK, Affinity, finish_segmentation, pose, require_regions
from saddlery_problems.image_commands import bar_lines, counted, output_name
from saddlery_problems.images import read_picture
from saddlery_problems.images.bars import with_bar
from saddlery_problems.objects.outputs import fingerprint


def job(
    image: Path,
    name: str,
    inputs: Collection[str],
    k: int | None,
    dim: int | None,
    affinity: Affinity,
    p: float,
    seed: int,
    **choices: Any,
) -> Job:
    picture = read_picture(image, all_channels=True, **choices)
    problem = pose(photo := photo_of(picture.pixels), dim, affinity, p, seed)
    if k is not None:
        require_regions(k, int(problem.pieces.max()) + 1)
    data = photo._asdict() | {"k": k, "bar": picture.bar}
    return Job(problem, output_name(name, choices), data, source=fingerprint(photo.levels), inputs=inputs, solver=QUICK)


def finish(
    problem: EmbeddingProblem,
    result: EnergyResult,
    outputs: Outputs,
    levels: Levels,
    small: Levels,
    k: int | None,
    bar: int = 0,
) -> None:
    found = finish_segmentation(problem, result, levels, small)
    count, labels = k or found.k, found.labels(k)
    write_regions(outputs.path("labels", ".regions.tif"), with_bar(labels, bar, -1))
    write_overlay(outputs.path("overlay", ".regions.png"), levels, labels)
    channel_sheet(found.found.embedding).save(outputs.path("channels", ".channels.png"), compress_level=1)
    outputs.facts["regions"] = count
    outputs.lines.append(counted(count, "region") + "; for another number, give -k" * (k is None))
    outputs.lines += bar_lines(bar)

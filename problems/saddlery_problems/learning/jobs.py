"""What `saddlery learn` does: from its options and files to a job, and from the solved job to files and a summary."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery import InputError
from saddlery.cli import Job, Outputs
from saddlery.result import EnergyResult
from saddlery_problems.image_commands import counted, listed_images
from saddlery_problems.images import read_image, read_single, read_template
from saddlery_problems.learning.learned import finish_learning, pose_learning
from saddlery_problems.learning.outlined import whole_objects
from saddlery_problems.learning.problem import LearningProblem
from saddlery_problems.learning.reading import read_outlines
from saddlery_problems.learning.sheet import write_sheet
from saddlery_problems.objects.arguments import checked
from saddlery_problems.objects.dictionary import Dictionary, read_dictionary
from saddlery_problems.objects.outputs import fingerprint
from saddlery_problems.objects.posed import Polarity
from saddlery_problems.objects.silhouettes import whole_foreground


def _files(given: Iterable[Path]) -> list[Path]:
    return listed_images(paths) if (paths := list(given)) else []


def _label_files(patterns: Sequence[str], images: list[Path]) -> tuple[list[Path], list[Path]]:
    """The images, without any label files among them, and the label file of each."""
    if len(patterns) == 1 and "{stem}" in patterns[0]:
        if not images:
            raise InputError("{stem} in --labels stands for an image's name, so give the images too")
        pairs = {image: Path(patterns[0].replace("{stem}", image.stem)) for image in images}
        others = {label.resolve() for image, label in pairs.items() if label.resolve() != image.resolve()}
        images = [image for image in images if image.resolve() not in others]
        return images, [pairs[image] for image in images]
    labels = _files(map(Path, patterns))
    return [image for image in images if image.resolve() not in {label.resolve() for label in labels}], labels


def _outlines(labels: list[Path], images: list[Path]) -> tuple[list[Any] | None, list[Any]]:
    """Stand-ins with the images' shapes, and the outlines. They are checked here, so that an error names the file."""
    if images and len(images) != len(labels):
        raise InputError(
            f"there are {counted(len(images), 'image')}, but --labels names {counted(len(labels), 'file')}"
        )
    pictures = list(map(read_single, images))
    shapes, found = [one.shape for one in pictures], [read_outlines(*pair) for pair in zip_longest(labels, pictures)]
    for path, outlines, shape in zip_longest(labels, found, shapes):
        whole_objects(outlines, f"the labels in {path}", shape)
    return [np.broadcast_to(0, shape) for shape in shapes] or None, found


def _foreground(image: Path, polarity: Polarity | None) -> NDArray[Any]:
    """The same as `saddlery cover --templates` will see."""
    return whole_foreground(checked(read_image(image), (), None, polarity)[0]).probability.astype(np.float32)


def _start(files: list[Path]) -> Dictionary | list[Any] | None:
    read = [read_dictionary(path) if path.suffix in (".h5", ".hdf5") else read_template(path) for path in files]
    if len(read) == 1 and isinstance(read[0], Dictionary):
        return read[0]
    return [t for one in read for t in (one.templates if isinstance(one, Dictionary) else [one])] or None


def job(
    given: Sequence[Path],
    patterns: Sequence[str],
    solving: Sequence[object],
    start: Sequence[Path],
    polarity: Polarity | None,
    name: str | None,
    **settings: Any,
) -> Job:
    images, starts, labels, outlines = _files(given), _files(start), list[Path](), None
    if patterns:
        images, labels = _label_files(patterns, images)
        examples, outlines = _outlines(labels, images)
    else:
        examples = [_foreground(image, polarity) for image in images]
    problem, data = pose_learning(examples, start=_start(starts), labels=outlines, **settings)
    choices = problem.mu, problem.nu, problem.turns, problem.scales, problem.mirror, problem.grow, problem.seed
    source = fingerprint(problem.start, list(map(fingerprint, problem.foregrounds)), choices, data, solving)
    inputs = {str(path.resolve()) for path in (*images, *starts, *labels)}
    return Job(problem, name or (given[0] if given else Path(patterns[0])).resolve().name, data, 0.0, source, inputs)


def finish(problem: LearningProblem, result: EnergyResult, outputs: Outputs, **data: Any) -> None:
    learned = finish_learning(problem, result, **data)
    outputs.facts.update(count=len(learned.templates), mu=problem.mu, nu=problem.nu)
    names = "counts", "origins", "turns", "scales", "mirror", "diameter", "explained"
    outputs.facts.update({name: getattr(learned, name) for name in names})
    if not learned.templates:
        outputs.lines.append("no template yet")
        return
    learned.save(outputs.path("dictionary", ".templates.h5"))
    write_sheet(outputs.path("sheet", ".templates.png"), learned)
    scales, mirror = ",".join(f"{scale:g}" for scale in learned.scales), " --mirror" * learned.mirror
    outputs.lines += [
        f"{counted(len(learned.templates), 'template')} in {counted(sum(learned.counts), 'placement')}",
        f"settings     --mu {problem.mu:g} --nu {problem.nu:g} --turns {learned.turns} --scales {scales}{mirror}",
        f"fit          the placements match the examples with an IoU of {learned.explained:.3f}",
    ]

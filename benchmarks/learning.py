"""Template learning: python benchmarks/learning.py shapes [SET...] | scale | sporco | labels FOLDER [GROUP...]

`shapes` counts the seeds on which planted shapes are recovered. `sporco` races convolutional dictionary learning.
`labels` scores dictionaries of outlined objects beside the built-in families. FOLDER holds sets of labelled images,
each with images/ID.png, labels/ID.png or ID.npz, and counts.csv.
"""

import argparse
import csv
import resource
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from skimage.io import imread

from learning_scenes import NAMES, planted, standard, worst_iou
from run import table
from saddlery_problems import find_objects, learn_templates, variants
from scenes import scatter

FAMILIES = {"rod": "rod", "mostly_straight": "worm", "mostly_curved": "worm", "round": "disk"}


def recovered(name: str, seed: int) -> tuple[float, int, float]:
    """The worst IoU, the number of templates too many, and the seconds."""
    shapes, images, options = planted(name, seed)
    started = time.perf_counter()
    learned = learn_templates(images, **options)
    seconds, templates = time.perf_counter() - started, learned.templates
    if learned.turns > 1:  # a template may have been learned at any angle
        templates = [one > 0 for template in templates for one in variants(template, 120, learned.scales)]
    return worst_iou(shapes, templates), len(learned.templates) - len(shapes), seconds


def shapes_row(name: str, seeds: range) -> list[str]:
    ious, surplus, seconds = np.array([recovered(name, seed) for seed in seeds]).T
    passed = f"{np.sum((ious >= 0.9) & (surplus == 0))} of {len(seeds)}"
    return [
        name,
        passed,
        f"{ious.min():.2f}",
        f"{surplus.min():.0f} to {surplus.max():.0f}",
        f"{np.median(seconds):.1f}",
    ]


def scale_row(count: int, seed: int) -> list[str]:
    """The peak is that of the process, so the counts must rise."""
    shapes = standard(seed)
    images = [scatter(shapes, 0, 192, 30, seed + i, 0.03, 0.6).foreground for i in range(count)]
    started = time.perf_counter()
    templates = learn_templates(images, 41).templates
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [str(count), str(len(templates)), f"{worst_iou(shapes, templates):.2f}", f"{seconds:.1f}", f"{peak:.2f}"]


def sporco_best(seed: int, filters: int, weight: float, iterations: int) -> tuple[float, float, int]:
    """Its best worst IoU, and the seconds and iterations to there. The truth picks the iteration and the threshold."""
    from sporco.dictlrn.cbpdndl import ConvBPDNDictLearn

    shapes, images, _ = planted("standard", seed)
    y, x = np.mgrid[-20:21, -20:21]  # from plain noise, or with its default penalties, it does far worse
    start = np.random.default_rng(0).random((41, 41, filters)) * np.exp(-(x * x + y * y) / 200)[..., None]
    penalties = {"CBPDN": {"rho": 50.0, "NonNegCoef": True}, "CCMOD": {"rho": 100.0}}
    options = ConvBPDNDictLearn.Options({"MaxMainIter": 5, **penalties}, dmethod="cns")
    solver = ConvBPDNDictLearn(start.astype(np.float32), np.stack(images, axis=-1), weight, options, dmethod="cns")
    best, seconds = (0.0, 0.0, 0), 0.0
    for iteration in range(5, iterations + 1, 5):
        started = time.perf_counter()
        found = np.moveaxis(solver.solve().squeeze(), -1, 0)
        seconds += time.perf_counter() - started
        iou = worst_iou(shapes, [one > share * one.max() for one in found for share in (0.3, 0.4, 0.5, 0.6)])
        if iou > best[0] + 0.005:
            best = iou, seconds, iteration
    return best


def sporco_row(seed: int, *settings: float) -> list[str]:
    (iou, _, seconds), theirs = recovered("standard", seed), sporco_best(seed, *settings)
    cells = (
        f"{iou:.2f}",
        f"{seconds:.2f}",
        f"{theirs[0]:.2f}",
        f"{theirs[1]:.1f}",
        theirs[2],
        f"{theirs[1] / seconds:.0f}",
    )
    return [str(seed), *map(str, cells)]


def labels_of(row: dict) -> np.ndarray:
    path = row["folder"] / "labels" / f"{row['id']}.npz"
    return np.load(path)["masks"] if path.exists() else imread(path.with_suffix(".png"))


def hits_and_total(row: dict, shape: object) -> np.ndarray:
    image, truth = imread(row["folder"] / "images" / f"{row['id']}.png"), labels_of(row)
    objects = find_objects(image, shape, float(row["median_diameter"]), row["polarity"])
    if truth.ndim == 3:
        stacks = truth, list(objects.masks())
    else:
        stacks = [np.unique(labels)[1:, None, None] == labels for labels in (truth, objects.labels)]
    one, other = (sparse.csr_array(np.reshape(stack, (len(stack), -1))).astype(np.float32) for stack in stacks)
    shared = (one @ other.T).toarray()
    pairs = sparse.csr_array(3 * shared >= one.sum(axis=1)[:, None] + other.sum(axis=1))
    return np.array([2 * np.sum(maximum_bipartite_matching(pairs) >= 0), sum(shared.shape)])


def labels_rows(folder: Path, group: str, first: int) -> Iterator[list[str]]:
    """Five images teach and the others test. In a group of only five, each is tested in turn and four teach."""
    rows = [
        row | {"folder": path.parent}
        for path in sorted(folder.glob("*/counts.csv"))
        for row in csv.DictReader(path.read_text("utf-8").splitlines())
        if row["group"] == group
    ]
    lessons = [rows[first : first + 5]] if len(rows) > 5 else [[one for one in rows if one is not row] for row in rows]
    built_in, learned, sizes, tested = np.zeros(2), np.zeros(2), [], 0
    for lesson in lessons:
        dictionary = learn_templates(labels=[labels_of(row) for row in lesson])
        sizes.append(len(dictionary.templates))
        for row in (row for row in rows if row not in lesson):
            built_in += hits_and_total(row, FAMILIES.get(group, "ellipse"))
            learned += hits_and_total(row, dictionary)
            tested += 1
    yield [
        group,
        str(tested),
        " ".join(map(str, sizes)),
        *(f"{hits / total:.3f}" for hits, total in (built_in, learned)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["shapes", "scale", "sporco", "labels"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=100, help="the first")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=0, help="of the five images that teach")
    parser.add_argument("--filters", type=int, default=6, help="SPORCO's")
    parser.add_argument("--weight", type=float, default=4.0, help="SPORCO's lambda")
    parser.add_argument("--iterations", type=int, default=150, help="SPORCO's most")
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.seeds)
    if given.part == "shapes":
        header = ["Set", "Recovered", "Worst IoU", "Templates too many", "Seconds"]
        table(header, (shapes_row(name, seeds) for name in given.names or NAMES))
    elif given.part == "scale":
        header = ["Images", "Templates", "Worst IoU", "Seconds", "Peak GB"]
        table(header, (scale_row(count, given.seed) for count in (6, 60, 240)))
    elif given.part == "sporco":
        learn_templates(planted("small", 0).images, 17)  # so that neither side pays for imports
        header = ["Seed", "Worst IoU", "Seconds", "SPORCO: worst IoU", "Seconds", "Iterations", "Times faster"]
        table(header, (sporco_row(seed, given.filters, given.weight, given.iterations) for seed in seeds))
    else:
        groups = given.names[1:] or ["mostly_straight", "mostly_curved", "rod"]
        rows = (row for group in groups for row in labels_rows(Path(given.names[0]), group, given.first))
        table(["Group", "Images tested", "Templates", "Built-in F1", "Learned F1"], rows)

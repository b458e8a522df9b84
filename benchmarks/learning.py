"""Template learning: python benchmarks/learning.py shapes [SET...] | labels FOLDER [GROUP...]

`shapes` counts the seeds on which planted shapes are recovered.
`labels` scores dictionaries of outlined objects beside the built-in families. FOLDER holds sets of labelled images,
each with images/ID.png, labels/ID.png or ID.npz, and counts.csv.
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from skimage.io import imread

from learning_scenes import NAMES, planted, worst_iou
from saddlery_problems import find_objects, learn_templates, variants
from tables import table

FAMILIES = {"rod": "rod", "mostly_straight": "worm", "mostly_curved": "worm", "round": "disk"}


def recovered(name: str, seed: int) -> tuple[float, int]:
    """The worst IoU, and the number of templates too many."""
    shapes, images, options = planted(name, seed)
    learned = learn_templates(images, **options)
    templates = learned.templates
    if learned.turns > 1:  # a template may have been learned at any angle
        templates = [one > 0 for template in templates for one in variants(template, 120, learned.scales)]
    return worst_iou(shapes, templates), len(learned.templates) - len(shapes)


def shapes_row(name: str, seeds: range) -> list[str]:
    ious, surplus = np.array([recovered(name, seed) for seed in seeds]).T
    passed = f"{np.sum((ious >= 0.9) & (surplus == 0))} of {len(seeds)}"
    return [
        name,
        passed,
        f"{ious.min():.2f}",
        f"{surplus.min():.0f} to {surplus.max():.0f}",
    ]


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
    parser.add_argument("part", choices=["shapes", "labels"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=100, help="the first")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=0, help="of the five images that teach")
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.seeds)
    if given.part == "shapes":
        header = ["Set", "Recovered", "Worst IoU", "Templates too many"]
        table(header, (shapes_row(name, seeds) for name in given.names or NAMES))
    else:
        groups = given.names[1:] or ["mostly_straight", "mostly_curved", "rod"]
        rows = (row for group in groups for row in labels_rows(Path(given.names[0]), group, given.first))
        table(["Group", "Images tested", "Templates", "Built-in F1", "Learned F1"], rows)

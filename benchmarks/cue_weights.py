"""Fits the weights of the outlines' cues by logistic regression: python benchmarks/cue_weights.py FOLDER

FOLDER has the sets `dsb2018` and `emps`. Each has counts.csv, with the columns id, group, median_diameter and
polarity, and images/ID.png and labels/ID.png. With --half it uses only every other image of each group.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import optimize, sparse
from scipy.special import expit
from skimage.io import imread

from saddlery_problems.objects import arguments, evidence, outlines
from saddlery_problems.objects.polygons import footprints_inside, generous

SHAPES = {"round": "disk", "rod": "rod"}


def examples(folder: Path, row: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's cues, and its best overlap with a labelled object."""
    image, labels = (imread(folder / kind / f"{row['id']}.png") for kind in ("images", "labels"))
    hints = SHAPES.get(row["group"], "ellipse"), float(row["median_diameter"]), row["polarity"]
    look, shape, _ = outlines.look_at(arguments.checked(image, *hints)[0])
    found = footprints_inside(generous(look.polygons), shape)
    small = np.asarray(Image.fromarray(labels.astype(np.int32)).resize(shape[::-1], Image.Resampling.NEAREST)).ravel()
    truth = sparse.csr_array((np.ones(small.size), (small, np.arange(small.size))))[1:]
    shared = (found @ truth.T).toarray()
    overlaps = shared / np.maximum(found.sum(axis=1)[:, None] + truth.sum(axis=1) - shared, 1)
    return np.stack(list(look.cues.values()), axis=1), overlaps.max(axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", type=int, choices=[0, 1])
    given, groups = parser.parse_args(), defaultdict(list)
    for name in "dsb2018", "emps":
        for row in csv.DictReader((given.folder / name / "counts.csv").read_text().splitlines()):
            groups[row["group"]].append((given.folder / name, row))
    chosen = slice(None) if given.half is None else slice(given.half, None, 2)
    data = [(*examples(*one), len(group)) for group in groups.values() for one in group[chosen]]
    cues, overlaps = (np.concatenate([one[k] for one in data]) for k in (0, 1))
    counts = np.concatenate([np.full(len(found), size**-0.5) for _, found, size in data])
    counts *= (overlaps > 0.65) | (overlaps < 0.5)  # those in between are neither right nor wrong

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, right = cues @ weights, overlaps > 0.65
        value = counts @ (np.logaddexp(0, scores) - right * scores) + weights @ weights / 24
        return value, (counts * (expit(scores) - right)) @ cues + weights / 12

    best = optimize.minimize(loss, np.zeros(cues.shape[1]), jac=True, method="L-BFGS-B").x
    print(dict(zip(evidence.WEIGHTS, best.round(1).tolist(), strict=True)))

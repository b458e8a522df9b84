"""Scores the contour methods and their parts on BSDS500: python benchmarks/contours.py FOLDER CACHE

Each pair is ODS / OIS. The last row needs the without_embedding.npz that contour_merging.py leaves in CACHE.
"""

import argparse
from pathlib import Path

import numpy as np
from skimage.io import imread

from contour_data import annotations, kept, overlaps, photographs, scores_by_level, summary
from saddlery_problems.contours.merging import judged, merge
from saddlery_problems.contours.methods import METHODS, Method
from saddlery_problems.contours.pipeline import dendrogram, first_regions
from saddlery_problems.contours.views import SCALES, View
from saddlery_problems.embedding.photos import photo_of

PARTS = {
    "trained edges": Method("trained", None, "mean", 0.18),
    "trained edges and embedding": Method("trained", "pfe", "mean", 0.24),
    "multiscale without embedding": Method("trained", None, "aligned", 0.18),
}


def scored(path: Path, blind: Path, names: list[str]) -> dict[str, np.ndarray]:
    views, truths = list(map(View(photo_of(imread(path)).lab()).scaled, SCALES)), annotations(path)
    found = {name: dendrogram(views, (METHODS | PARTS)[name], None, "auto") for name in names}
    if blind.exists():
        model, start = dict(np.load(blind)), first_regions(views, None, "auto")
        found["trained without embedding"] = merge(*start, lambda regions, _: judged(model, regions))
    return {name: scores_by_level(one, overlaps(one.leaves, truths)) for name, one in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path, help="finished images are kept here")
    parser.add_argument("--split", default="val")
    parser.add_argument("--first", type=int, help="use only this many images")
    parser.add_argument("--methods", nargs="+", default=[*METHODS, *PARTS])
    given = parser.parse_args()
    paths, blind = photographs(given.folder, given.split)[: given.first], given.cache / "without_embedding.npz"
    images = [kept(given.cache / f"{path.stem}.scores", scored, path, blind, given.methods) for path in paths]
    for name in images[0]:
        print(f"{name:30}", summary([image[name] for image in images]))

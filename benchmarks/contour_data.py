"""BSDS500 for the contour benchmarks: FOLDER has images/SPLIT/ID.jpg and groundTruth/SPLIT/ID.mat."""

import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import higra as hg
import numpy as np
from scipy import ndimage, sparse
from scipy.io import loadmat
from skimage.io import imread

from saddlery_problems.contours.methods import DEFAULT_LEVEL
from saddlery_problems.contours.network import NETWORKS, boundary_chances
from saddlery_problems.contours.regions import adding
from saddlery_problems.contours.views import SCALES, View
from saddlery_problems.contours.watershed import Dendrogram
from saddlery_problems.embedding.photos import photo_of
from saddlery_problems.embedding.scores import table_scores

LEVELS = np.arange(1, 50) / 50


def photographs(folder: Path, split: str) -> list[Path]:
    return sorted((folder / "images" / split).glob("*.jpg"))


def annotations(photograph: Path) -> np.ndarray:
    path = photograph.parents[2] / "groundTruth" / photograph.parent.name / f"{photograph.stem}.mat"
    return np.array([one["Segmentation"][0, 0] for one in loadmat(path)["groundTruth"][0]], np.int32)


def kept(path: Path, compute: Callable[..., Any], *arguments: Any) -> Any:
    """The result, from `path` if an earlier run left it there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        result = pickle.dumps(compute(*arguments))
        path.write_bytes(result)
    return pickle.loads(path.read_bytes())


def measured(photograph: Path) -> list[View]:
    """The image at each scale, with its cues taken, in half precision to save room."""
    views = list(map(View(photo_of(imread(photograph)).lab()).scaled, SCALES))
    for view in views:
        _ = view.mpb, view.contrast
        view.inputs = view.inputs.astype(np.float16)
        del view.cues
    return views


def training_views(folder: Path, cache: Path) -> Iterator[tuple[list[View], np.ndarray]]:
    """Each image of `train` and its annotations. Its trained edges come from the network that never saw it."""
    for number, path in enumerate(photographs(folder, "train")):
        views = kept(cache / f"{path.stem}.views", measured, path)
        for view in views:
            view.chances = boundary_chances(view.inputs.astype(np.float32), view.shape, (number % NETWORKS,))
        yield views, annotations(path)


def overlaps(leaves: np.ndarray, truths: np.ndarray) -> list[sparse.csr_array]:
    """For each annotation, the pixels in each of its regions (row) and each leaf (column)."""
    return [sparse.csr_array((np.ones(leaves.size), (truth.ravel(), leaves.ravel()))) for truth in truths]


def scores_by_level(found: Dendrogram, tables: list[sparse.csr_array]) -> np.ndarray:
    """Covering, PRI and VI at each of `LEVELS`, summed over the annotations, and then the number of those."""
    tree, rows = hg.Tree(found.parents), []
    for level in LEVELS:
        regions = hg.labelisation_horizontal_cut_from_threshold(tree, found.heights, level)
        merging = adding(regions, regions.max() + 1).T
        rows.append([*sum(table_scores((table @ merging).tocoo()) for table in tables), len(tables)])
    return np.array(rows)


def summary(images: list[np.ndarray]) -> str:
    """Berkeley's measures at one level for all images (ODS) and at the best for each (OIS), from `scores_by_level`."""
    sums, counts = np.array(images)[..., :3], np.array(images)[..., 3:]
    scores = np.concatenate([sums[..., :1] / counts.mean(), sums[..., 1:] / counts], axis=2) * (1, 1, -1)
    ods, ois = np.abs(scores.mean(axis=0).max(axis=0)), np.abs(scores.max(axis=1).mean(axis=0))
    covering = scores[..., 0].mean(axis=0)
    best = LEVELS[ndimage.gaussian_filter1d(covering, 1.5).argmax()]
    pairs = f"covering {ods[0]:.3f} / {ois[0]:.3f}, PRI {ods[1]:.3f} / {ois[1]:.3f}, VI {ods[2]:.2f} / {ois[2]:.2f}"
    return f"{pairs}; covering is {covering[LEVELS == DEFAULT_LEVEL][0]:.3f} at the default level, and best near {best}"

"""`find_objects` on a large image and a large volume, beside a watershed: python benchmarks/objects.py

Each runs in a process of its own, so that the peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from skimage import feature, filters, segmentation

from run import table
from saddlery_problems import find_objects


def balls(shape: tuple[int, ...], count: int, diameter: float, seed: int, even: bool) -> tuple[np.ndarray, np.ndarray]:
    """A noisy image of balls whose centres may be as close as 0.6 of the sum of their radii, and its labels."""
    random, centres, radii = np.random.default_rng(seed), np.empty((0, len(shape))), np.empty(0)
    image, labels, depth = np.zeros(shape, np.float32), np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    while len(radii) < count:
        radius = diameter / 2 * random.uniform(0.8, 1.2)
        centre = random.uniform(radius + 1, np.subtract(shape, radius + 2))
        if (np.linalg.norm(centres - centre, axis=1) < 0.6 * (radii + radius)).any():
            continue
        centres, radii = np.vstack([centres, centre]), np.append(radii, radius)
        window = tuple(slice(int(at - radius), int(at + radius) + 2) for at in centre)
        inside = 1 - np.sqrt(sum((axis - at) ** 2 for axis, at in zip(np.ogrid[window], centre, strict=True))) / radius
        labels[window][inside > depth[window]] = len(radii)
        depth[window] = np.maximum(depth[window], inside)
        image[window] = np.maximum(image[window], (inside > 0) * (1 if even else random.uniform(0.6, 1)))
    noisy = ndimage.gaussian_filter(image, 0.8) + 0.1 * random.standard_normal(shape, np.float32)
    return np.clip(50 + 150 * noisy, 0, 255).astype(np.uint8), labels


def f1(truth: np.ndarray, found: np.ndarray) -> float:
    shared = sparse.csr_array((np.ones(truth.size, np.float32), (truth.ravel(), found.ravel())))
    areas, pairs = (shared.sum(axis=1)[1:], shared.sum(axis=0)[1:]), shared[1:, 1:].tocoo()
    pairs.data = 1.0 * (3 * pairs.data >= areas[0][pairs.row] + areas[1][pairs.col])
    pairs.eliminate_zeros()
    return 2 * np.sum(maximum_bipartite_matching(pairs.tocsr()) >= 0) / sum(map(np.count_nonzero, areas))


def watershed(image: np.ndarray, diameter: float, apart: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter(image.astype(np.float32), 1)
    mask = smooth > filters.threshold_otsu(smooth)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1, output=np.float32)
    peaks = feature.peak_local_max(distance, max(round(apart * diameter), 1), 1, exclude_border=False)
    markers = np.zeros(image.shape, np.int32)
    markers[tuple(peaks.T)] = 1 + np.arange(len(peaks))
    return segmentation.watershed(-distance, markers, mask=mask)


def measured(folder: str, diameter: float | None, apart: float | None) -> list[str]:
    image, started = np.load(Path(folder, "image.npy")), time.perf_counter()
    labels = watershed(image, diameter, apart) if apart else find_objects(image, diameter=diameter).labels
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [f"{f1(np.load(Path(folder, 'labels.npy')), labels):.3f}", f"{seconds:.1f}", f"{peak:.2f}"]


def made(folder: str, *scene: object) -> None:
    for name, array in zip(("image", "labels"), balls(*scene), strict=True):
        np.save(Path(folder, name), array)


def rows(shape: tuple[int, ...], count: int, diameter: float, even: bool, seed: int) -> list[list[str]]:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        pool.submit(made, folder, shape, count, diameter, seed, even).result()
        tasks = (diameter, None), (None, None), (diameter, 0.1), (diameter, 0.2)
        given, inferred, *peers = (pool.submit(measured, folder, *task).result() for task in tasks)
    name = f"{'x'.join(map(str, shape))}, {count:,} {'even' if even else 'uneven'}, {diameter:g} wide"
    return [[name, "diameter given", *given], ["", "no hint", *inferred], ["", "watershed", *max(peers)]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=77)
    seed = parser.parse_args().seed
    scenes = [((2048,) * 2, 2000, 28, True), ((2048,) * 2, 2000, 28, False), ((256,) * 3, 700, 22, False)]
    table(["Scene", "Method", "F1", "Seconds", "Peak GB"], (row for scene in scenes for row in rows(*scene, seed)))

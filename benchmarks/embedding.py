"""The figures in docs/segmentation.md and docs/embedding.md. BSDS is a copy of BSDS500, as `bsds.py` describes."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import sparse

import saddlery_problems
from bsds import images
from saddlery import EmbeddingProblem, solve
from saddlery.embedding import Bregman
from saddlery_problems import embedding, segment
from saddlery_problems.embedding.photos import photo_of
from saddlery_problems.embedding.scores import table_scores
from saddlery_problems.embedding.segmentation import sample_problem


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def methods(found, pieces):
    """Each row of a table, as a function from k to labels."""
    from saddlery_problems.embedding.baselines import k_means

    maps = embedding.eigenmaps(found.problem.graph, 80, pieces=pieces)
    areas, points = np.bincount(pieces.ravel()), found.result.point["values"] * found.weights
    rows = {"Ncut": lambda k: maps.ncut(min(k, 80)), "SC": maps.sc, "WSC": maps.wsc}
    return rows | {"PFE, k-means": lambda k: k_means(points, areas, k)[pieces]}


def scorer(labels, pieces, truths):
    """From k to the scores against each annotation. Counting by pieces is exact, and much quicker."""
    firsts, ones = np.unique(pieces, return_index=True)[1], np.ones(pieces.size)
    overlaps = [sparse.csr_array((ones, (truth.ravel(), pieces.ravel()))) for truth in truths]

    @cache
    def scores(k):
        members = sparse.csr_array((ones[: len(firsts)], (np.arange(len(firsts)), labels(k).ravel()[firsts])))
        return np.array([table_scores((overlap @ members).tocoo()) for overlap in overlaps])

    return scores


def tables(args):
    """Covering, PRI and VI, fixed and dynamic."""
    rows, counts, sign = defaultdict(list), [], np.array([1, 1, -1])
    for image, truths in images(args.bsds, args.split, args.every):
        counts.append(len(truths))
        found = segment(image, affinity=args.affinity, p=args.p)
        pieces = found.found.problem.pieces.reshape(image.shape[:2])
        others = methods(found.found, pieces) if args.baselines else {}
        for name, labels in (others | {"PFE, `segment`": found.labels}).items():
            scores = scorer(labels, pieces, truths)
            fixed = np.mean([scores(len(np.unique(truth)))[n] for n, truth in enumerate(truths)], axis=0)
            rows[name].append([fixed, np.max([sign * scores(k).mean(axis=0) for k in range(5, 26, 2)], axis=0) * sign])
        rows["with its own k"].append([scores(found.k).mean(axis=0)] * 2)
    for name, row in rows.items():
        covering, (_, pri, vi) = np.average(row, axis=0, weights=counts)[:, 0], np.mean(row, axis=0).T
        print(f"| {name} |", *(f"{score:.3f} |" for score in (*covering, *pri)), *(f"{score:.2f} |" for score in vi))


def slic_and_cut(image):
    """As in scikit-image's gallery."""
    from skimage import graph, segmentation

    pieces = segmentation.slic(image, compactness=30, n_segments=400, start_label=1)
    return graph.cut_normalized(pieces, graph.rag_mean_color(image, pieces, mode="similarity"), rng=0)


def ours(image, **options):
    return segment(image, **options).labels()


def speed(args):
    """Medians from image to labels, taking turns."""
    photographs = [image for image, _ in images(args.bsds, args.split, args.every)]
    runs = {
        "segment": ours,
        "segment, colour affinity": lambda image: ours(image, affinity="colour"),
        "SLIC and normalised cut": slic_and_cut,
    }
    seconds = [[timed(run, image)[1] for run in runs.values()] for image in [photographs[0], *photographs]][1:]
    for name, median in zip(runs, medians := np.median(seconds, axis=0), strict=True):
        print(f"{name}: {median:.3f} s, {median / medians[0]:.1f} times")
    for affinity in args.bregman:
        _, took = timed(ours, photographs[0], affinity=affinity, solver="bregman")
        print(
            f"bregman, {affinity} affinity, the first image: {took:.1f} s, {took / seconds[0][0]:.0f} times; {peak()}"
        )


def peak():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"


def at_size(image, size):
    ours(np.asarray(Image.fromarray(image).resize((600, 400))))
    large = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
    line = f"{size[0]} x {size[1]}: {min(timed(ours, large)[1] for _ in range(3)):.2f} s, {peak()}"
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(large).save(path := Path(folder, "image.jpg"), quality=95)
        command = [sys.executable, "-m", "saddlery", "segment", path, "--out", folder]
        return f"{line}; the command {timed(subprocess.run, command, check=True, capture_output=True)[1]:.1f} s"


def scale(args):
    """Time and peak memory, each size in a new process."""
    image, _ = next(images(args.bsds, args.split))
    for size in (160, 107), (481, 321), (1280, 960), (4000, 3000):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(at_size, image, size).result())


def energy(args):
    """On 6,000 pixels, from one start: when `pursuit` first gets below `bregman`'s orthonormalised energy."""
    solve(sample_problem())
    for image, _ in images(args.bsds, args.split, args.every):
        lab = photo_of(image, 6000).lab()
        arguments = embedding.colour_affinity(lab), 4, embedding.mixture_start(lab)
        published, slow = timed(solve, problem := EmbeddingProblem(*arguments), Bregman())
        goal = problem.energy(problem.orthonormalised(published.x))
        fast = solve(EmbeddingProblem(*arguments))
        reached = next((record.seconds for record in fast.history if record.energy <= goal), np.inf)
        print(
            f"bregman {slow:.2f} s; reached {slow / reached:.0f} times sooner; ends at {fast.energy / goal:.2f} of it"
        )


def points(args):
    """Adjusted Rand index and seconds, beside scikit-learn's spectral clustering with ten neighbours."""
    from sklearn import cluster, datasets, metrics, preprocessing

    sets = {
        "moons": datasets.make_moons(2000, noise=0.1, random_state=7),
        "digits": datasets.load_digits(return_X_y=True),
    }
    for load in datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer:
        sets[load.__name__.removeprefix("load_")] = preprocessing.scale(load().data), load().target
    sets["blobs"] = datasets.make_blobs(10_000, 10, centers=8, cluster_std=3, random_state=7)
    saddlery_problems.PiecewiseFlatClustering(2).fit(sets["moons"][0])
    for name, (X, y) in sets.items():
        peer = cluster.SpectralClustering(len(set(y)), affinity="nearest_neighbors", random_state=0)
        found = [
            timed(model.fit_predict, X) for model in (saddlery_problems.PiecewiseFlatClustering(len(set(y))), peer)
        ]
        print(f"| {name} | {len(X):,} |", *(f"{metrics.adjusted_rand_score(y, z):.2f} | {t:.2f} |" for z, t in found))


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (tables, speed, scale, energy, points)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("bsds", type=Path, nargs="?")
    parser.add_argument("--split", default="val")
    parser.add_argument("--every", type=int, default=1, help="use every n-th image")
    parser.add_argument("--affinity", default="colour", help="for tables")
    parser.add_argument(
        "--bregman", nargs="*", default=[], help="for speed: time it once with each of these affinities"
    )
    parser.add_argument("--p", type=float, default=1.0, help="for tables")
    parser.add_argument("--no-baselines", dest="baselines", action="store_false", help="for tables")
    args = parser.parse_args()
    tasks[args.task](args)

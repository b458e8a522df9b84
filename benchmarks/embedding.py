"""The scores in docs/segmentation.md and docs/embedding.md. BSDS is a copy of BSDS500, as `bsds.py` describes."""

import argparse
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

import saddlery_problems
from bsds import images
from saddlery_problems import embedding, segment
from saddlery_problems.embedding.scores import table_scores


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


def points(args):
    """Adjusted Rand index, beside scikit-learn's spectral clustering with ten neighbours."""
    from sklearn import cluster, datasets, metrics, preprocessing

    sets = {
        "moons": datasets.make_moons(2000, noise=0.1, random_state=7),
        "digits": datasets.load_digits(return_X_y=True),
    }
    for load in datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer:
        sets[load.__name__.removeprefix("load_")] = preprocessing.scale(load().data), load().target
    sets["blobs"] = datasets.make_blobs(10_000, 10, centers=8, cluster_std=3, random_state=7)
    for name, (X, y) in sets.items():
        peer = cluster.SpectralClustering(len(set(y)), affinity="nearest_neighbors", random_state=0)
        models = saddlery_problems.PiecewiseFlatClustering(len(set(y))), peer
        scores = (metrics.adjusted_rand_score(y, model.fit_predict(X)) for model in models)
        print(f"| {name} | {len(X):,} |", *(f"{score:.2f} |" for score in scores))


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (tables, points)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("bsds", type=Path, nargs="?")
    parser.add_argument("--split", default="val")
    parser.add_argument("--every", type=int, default=1, help="use every n-th image")
    parser.add_argument("--affinity", default="colour", help="for tables")
    parser.add_argument("--p", type=float, default=1.0, help="for tables")
    parser.add_argument("--no-baselines", dest="baselines", action="store_false", help="for tables")
    args = parser.parse_args()
    tasks[args.task](args)

"""Total-variation denoising against PyProximal and scikit-image: python benchmarks/denoising.py

It needs saddlery-tv and the `benchmarks` extra.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pylops
import pyproximal
from pyproximal.optimization.primaldual import PrimalDual
from skimage import color, data, restoration, transform

from run import seconds, table
from saddlery import create_problem, solve

Peer = Callable[[np.ndarray, float, int], np.ndarray]


def objective(x: np.ndarray, image: np.ndarray, weight: float) -> float:
    down, across = np.diff(x, axis=0, append=x[-1:]), np.diff(x, axis=1, append=x[:, -1:])
    return float(np.sum((x - image) ** 2) / 2 + weight * np.hypot(down, across).sum())


def primal_dual(image: np.ndarray, weight: float, iterations: int) -> np.ndarray:
    gradient, tau = pylops.Gradient(image.shape, kind="forward", edge=False), 0.05  # the best of 0.005 to 0.35
    terms = pyproximal.L2(b=image.ravel()), pyproximal.L21(2, weight)
    return PrimalDual(*terms, gradient, image.ravel(), tau, 1 / (8 * tau), niter=iterations)


PEERS: dict[str, Peer] = {
    "PyProximal, `TV.prox`": lambda f, w, n: pyproximal.TV(f.shape, w, n, rtol=0).prox(f.ravel(), 1.0),
    "PyProximal, `PrimalDual`": primal_dual,
    "scikit-image, `denoise_tv_chambolle`": lambda f, w, n: restoration.denoise_tv_chambolle(f, w, 0, n),
}


def race(peer: Peer, image: np.ndarray, weight: float, target: float) -> tuple[int, float]:
    """The most iterations found to be too few, within 10% of enough, and their time. So the peer is flattered."""
    too_few, enough, spent = 0, None, 0.0
    while enough is None or enough - too_few > max(0.1 * enough, 1):
        count = (too_few + enough) // 2 if enough else max(2 * too_few, 50)
        started = time.perf_counter()
        x = peer(image, weight, count)
        elapsed = time.perf_counter() - started
        if objective(x.reshape(image.shape), image, weight) <= target:
            enough = count
        else:
            too_few, spent = count, elapsed
    return too_few, spent


def rows(image: np.ndarray, weight: float) -> list[list[str]]:
    def ours(backend: str):
        return solve(create_problem("denoising", image, weight), backend=backend, tol=1e-4)

    result, best = ours("auto"), seconds(partial(ours, "auto"))
    target = objective(result.x, image, weight)
    found = {f"Saddlery, `auto` ({result.backend.split()[0]})": (result.iterations, best)}
    found["Saddlery, `numpy`"] = result.iterations, seconds(partial(ours, "numpy"), 1)
    found |= {name: race(peer, image, weight, target) for name, peer in PEERS.items()}
    return [[name, str(count), f"{time:.2f}", f"{time / best:.1f}"] for name, (count, time) in found.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1024)
    parser.add_argument("--weight", type=float, default=0.1)
    given = parser.parse_args()
    clean = transform.resize(color.rgb2gray(data.astronaut()), (given.side, given.side))
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    table(["Method", "Iterations", "Seconds", "Ratio"], rows(noisy, given.weight))

"""Saddlery's side: each feature as a user calls it, up to the answer that a user wants, and that answer's score."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy

import saddlery
import saddlery_problems as tools
from speed.inputs import saved
from speed.kinds import Outcome


def cover(scene: Any, backend: str, solver: str = "auto") -> Outcome:
    found = tools.cover(scene.foreground, scene.templates, scene.mu, scene.tol, solver, backend)
    note = f"gap {found.relaxed.gap:.0e}, 0/1 answer {found.excess:+.2%}"
    return Outcome(backend=found.result.backend, note=note)


def cover_command(scene: Any, folder: Path) -> list[str]:
    mask = saved(scene.foreground, folder / "mask.png")
    templates = [f"--template={saved(one, folder / f'{k}.png')}" for k, one in enumerate(scene.templates)]
    return ["cover", mask, "--foreground", mask, "--mu", str(scene.mu), *templates]


def objects(given: Any, backend: str) -> Outcome:
    found = tools.find_objects(given.image, backend=backend)
    return Outcome(found.labels, found.result.backend)


def f1(given: Any, labels: np.ndarray) -> str:
    """At an IoU of 0.5."""
    shared = scipy.sparse.csr_array((np.ones(labels.size, np.float32), (given.truth.ravel(), labels.ravel())))
    areas, pairs = (shared.sum(axis=1)[1:], shared.sum(axis=0)[1:]), shared[1:, 1:].tocoo()
    pairs.data = 1.0 * (3 * pairs.data >= areas[0][pairs.row] + areas[1][pairs.col])
    pairs.eliminate_zeros()
    matched = np.sum(scipy.sparse.csgraph.maximum_bipartite_matching(pairs.tocsr()) >= 0)
    return f"F1 {2 * matched / sum(map(np.count_nonzero, areas)):.3f}"


def learn(given: Any, backend: str) -> Outcome:
    learned = tools.learn_templates(given.images, 41, backend=backend)
    return Outcome(learned.templates, learned.result.backend)


def learn_command(given: Any, folder: Path) -> list[str]:
    return ["learn", "--size", "41", *(saved(image, folder / f"{n}.png") for n, image in enumerate(given.images))]


def iou(given: Any, templates: list[np.ndarray]) -> str:
    from learning_scenes import worst_iou

    return f"worst IoU {worst_iou(given.shapes, templates):.2f}"


def segment(given: Any, backend: str, **options: Any) -> Outcome:
    found = tools.segment(given.image, backend=backend, **options)
    return Outcome(found.labels(), found.found.result.backend)


def embed(given: Any, backend: str) -> Outcome:
    found = tools.embed(given.graph, given.k - 1, backend=backend)
    return Outcome(found.labels(given.k), found.result.backend)


def rand_index(given: Any, labels: np.ndarray) -> str:
    from sklearn.metrics import adjusted_rand_score

    return f"adjusted Rand index {adjusted_rand_score(given.truth, labels):.2f}"


def contours(given: Any, backend: str, method: str | None = None) -> Outcome:
    return Outcome(tools.hierarchy(given.image, method, backend=backend).labels())


def flatten(given: Any, backend: str, **options: Any) -> Outcome:
    return _solved(tools.flatten(given.image, backend=backend, **options).result)


def intrinsic(given: Any, backend: str) -> Outcome:
    return _solved(tools.intrinsic(given.image, backend=backend).result)


def _solved(result: Any) -> Outcome:
    return Outcome(result.x, result.backend, note=f"{result.iterations} iterations")


def denoise(given: Any, backend: str) -> Outcome:
    return _solved(saddlery.solve(saddlery.create_problem("denoising", given.image, given.weight), backend=backend))


def deblur(given: Any, backend: str) -> Outcome:
    problem = saddlery.create_problem("deblurring", given.image, given.kernel, given.weight)
    return _solved(saddlery.solve(problem, backend=backend))


def step(given: Any, backend: str) -> Outcome:
    problem, solver = saddlery.create_problem("denoising", given.image, given.weight), saddlery.solvers.Halpern
    with warnings.catch_warnings(action="ignore", category=saddlery.ConvergenceWarning):
        result = saddlery.solve(problem, solver(check_every=10), backend, 0, max_iterations=20)
    before, after = result.history[-2:]
    seconds = (after.seconds - before.seconds) / (after.iteration - before.iteration)
    return Outcome(backend=result.backend, seconds=seconds)


def lasso(given: Any, backend: str) -> Outcome:
    from saddlery.functions import L1, Conjugate, SquaredL2
    from saddlery.operators import Matrix

    problem = saddlery.SaddleProblem(L1(given.weight), Matrix(given.A), Conjugate(SquaredL2(centre=given.b)))
    result = saddlery.solve(problem, backend=backend)
    return Outcome(result.x, result.backend)


def lasso_objective(given: Any, x: np.ndarray) -> str:
    return f"objective {np.sum((given.A @ x - given.b) ** 2) / 2 + given.weight * np.abs(x).sum():.6g}"

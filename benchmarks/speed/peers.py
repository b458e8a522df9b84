"""Other people's ways to the same answers. Where a choice of stopping point is open, it favours the peer."""

import itertools
import os
import statistics
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import scipy

import saddlery
import saddlery_problems as tools
from speed.kinds import Outcome

LP_SECONDS = 25.0


def sweep(scene: Any) -> Outcome:
    from speed.published import FFTBank

    with scipy.fft.set_workers(-1):
        bank = FFTBank(scene, np, scipy.fft)
        times = timeit.repeat(lambda: bank.paint(bank.score(scene.foreground)), number=1, repeat=5)
    return Outcome(seconds=statistics.median(times))


class LinearProgram:
    """min cost·z, M z >= 1, z in [0, 1]: the covering on the foreground's rows and the columns that can help."""

    def __init__(self, scene: Any) -> None:
        f = scene.foreground.ravel().astype(float)
        A = saddlery.operators.TemplateBank(scene.templates, scene.foreground.shape).to_sparse()
        cost = scene.mu + A.T @ (1 - f)
        useful = cost < A.T @ f
        self._A, self._c, self._f = A[:, useful].tocsr()[f > 0], cost[useful], f[f > 0]
        self.cost, self.ones = np.r_[self._c, self._f], np.ones(len(self._f))
        self.M = scipy.sparse.hstack([self._A, scipy.sparse.eye_array(len(self._f))], "csc")

    def solved(self, seconds: float, z: np.ndarray, multipliers: np.ndarray) -> Outcome:
        """With the true gap of the answer."""
        x, y = np.clip(z[: len(self._c)], 0, 1), np.clip(multipliers, 0, self._f)
        primal = self._c @ x + self._f @ np.maximum(0, 1 - self._A @ x)
        dual = y.sum() + np.minimum(0, self._c - y @ self._A).sum()
        return Outcome(seconds=seconds, note=f"gap {max(1 - dual / primal, 0):.0e}")


def highs(scene: Any) -> Outcome:
    lp, options = LinearProgram(scene), {"presolve": False, "simplex_dual_edge_weight_strategy": "devex"}
    arguments, options["time_limit"] = (lp.cost, -lp.M, -lp.ones), LP_SECONDS
    linprog, started = scipy.optimize.linprog, time.perf_counter()
    found = linprog(*arguments, bounds=(0, 1), method="highs-ds", options=options)
    seconds = time.perf_counter() - started
    if found.status == 1:
        return Outcome(seconds=LP_SECONDS, over=True)
    return lp.solved(seconds, found.x, -found.ineqlin.marginals)


def pdlp(scene: Any) -> Outcome:
    from ortools.pdlp import solve_log_pb2, solvers_pb2
    from ortools.pdlp.python import pdlp

    lp, program = LinearProgram(scene), pdlp.QuadraticProgram()
    program.objective_vector, program.constraint_matrix = lp.cost, lp.M
    program.constraint_lower_bounds, program.constraint_upper_bounds = lp.ones, np.inf * lp.ones
    program.variable_lower_bounds, program.variable_upper_bounds = np.zeros_like(lp.cost), np.ones_like(lp.cost)
    accuracy = {"eps_optimal_absolute": 0, "eps_optimal_relative": scene.tol}
    criteria = {"simple_optimality_criteria": accuracy, "time_sec_limit": LP_SECONDS}
    settings = solvers_pb2.PrimalDualHybridGradientParams(termination_criteria=criteria, num_threads=os.cpu_count())
    started = time.perf_counter()
    found = pdlp.primal_dual_hybrid_gradient(program, settings)
    seconds = time.perf_counter() - started
    if found.solve_log.termination_reason == solve_log_pb2.TERMINATION_REASON_TIME_LIMIT:
        return Outcome(seconds=LP_SECONDS, over=True)
    return lp.solved(seconds, found.primal_solution, found.dual_solution)


def watershed(given: Any) -> Outcome:
    from skimage import feature, filters, segmentation

    smooth = scipy.ndimage.gaussian_filter(given.image.astype(np.float32), 1)
    mask = smooth > filters.threshold_otsu(smooth)
    distance = scipy.ndimage.gaussian_filter(scipy.ndimage.distance_transform_edt(mask), 1, output=np.float32)
    peaks = feature.peak_local_max(distance, round(0.1 * given.diameter), 1, exclude_border=False)
    markers = np.zeros(mask.shape, np.int32)
    markers[tuple(peaks.T)] = 1 + np.arange(len(peaks))
    return Outcome(segmentation.watershed(-distance, markers, mask=mask))


def sporco(given: Any) -> Outcome:
    """To its best iteration of 150. The truth picks that iteration and the threshold."""
    from sporco.dictlrn.cbpdndl import ConvBPDNDictLearn

    from learning_scenes import worst_iou

    y, x = np.mgrid[-20:21, -20:21]  # from plain noise, or with its default penalties, it does far worse
    start = np.random.default_rng(0).random((41, 41, 6)) * np.exp(-(x * x + y * y) / 200)[..., None]
    penalties = {"CBPDN": {"rho": 50.0, "NonNegCoef": True}, "CCMOD": {"rho": 100.0}}
    options = ConvBPDNDictLearn.Options({"MaxMainIter": 5, **penalties}, dmethod="cns")
    solver = ConvBPDNDictLearn(start.astype(np.float32), np.stack(given.images, axis=-1), 4.0, options, dmethod="cns")
    best, best_iou, seconds = Outcome(), -1.0, 0.0
    for _ in range(30):
        started = time.perf_counter()
        found = np.moveaxis(solver.solve().squeeze(), -1, 0)
        seconds += time.perf_counter() - started
        templates = [one > share * one.max() for one in found for share in (0.3, 0.4, 0.5, 0.6)]
        if (iou := worst_iou(given.shapes, templates)) > best_iou + 0.005:
            best, best_iou = Outcome(templates, seconds=seconds), iou
    return best


def slic_and_cut(given: Any) -> Outcome:
    """As in scikit-image's gallery."""
    from skimage import graph, segmentation

    pieces = segmentation.slic(given.image, compactness=30, n_segments=400, start_label=1)
    return Outcome(graph.cut_normalized(pieces, graph.rag_mean_color(given.image, pieces, mode="similarity"), rng=0))


def spectral(given: Any, eigen_solver: str) -> Outcome:
    from sklearn.cluster import spectral_clustering

    return Outcome(spectral_clustering(given.graph, n_clusters=given.k, eigen_solver=eigen_solver, random_state=0))


def _bregman(problem: Any, target: float, penalty: float, power: float, most: int) -> list[float]:
    """The clock after each iterate that is still worse than `target`, without the time to evaluate the objective.

    It splits d = M x, where M's rows are the differences times w^power. All channels share one factorisation.
    """
    import cvxopt
    from cvxopt import cholmod

    sparse, K, clocks, started = scipy.sparse, problem.K, [], time.perf_counter()
    f = np.ascontiguousarray(problem.g.centre.reshape(K.shape[0], -1).T, float)
    w = problem.h.function.weight.reshape(-1, 1).astype(float)
    scale = (w / w.max()) ** power
    M = sparse.csr_array(saddlery.operators.WindowDifferences(K.shape[1:], K.offsets).to_sparse() * scale)
    reach = w / np.maximum(scale, 1e-300) / penalty
    lower = sparse.tril(sparse.eye_array(len(f)) + penalty * (M.T @ M), format="csc").tocoo()
    system = cvxopt.spmatrix(lower.data, lower.row.astype(int), lower.col.astype(int))
    factor = cholmod.symbolic(system)
    cholmod.numeric(system, factor)
    Mx, b = M @ f, np.zeros((len(w), f.shape[1]))
    while len(clocks) < most:
        Mx += b
        np.clip(Mx, -reach, reach, out=b)  # d = shrink(M x + b), and b becomes what the shrinking took off
        Mx -= b
        Mx -= b
        x = cvxopt.matrix(f + penalty * (M.T @ Mx))
        cholmod.solve(factor, x)
        Mx = M @ np.asarray(x)
        paused = time.perf_counter()
        if np.sum((x - f) ** 2) / 2 + penalty * np.sum(reach.T @ np.abs(Mx)) <= target:
            break
        clocks.append(paused - started)
        started += time.perf_counter() - paused
    return clocks


def split_bregman(given: Any, pairs: int) -> Outcome:
    """With the settings that need the fewest iterations on a central crop. The search is not timed."""

    def posed(image: np.ndarray) -> tuple[Any, float]:
        return tools.flattening_problem(image, pairs=pairs), tools.flatten(image, pairs=pairs).result.primal

    row, column = (n // 2 - 24 for n in given.image.shape[:2])
    crop, most = posed(given.image[row : row + 48, column : column + 48]), 200
    best, fewest = (8 / pairs, 0.5), most
    for power, factor in itertools.product((0.5, 1, 0), (1, 0.5, 2, 0.25, 4)):
        if (count := len(_bregman(*crop, penalty := 8 / pairs * factor, power, fewest))) < fewest:
            best, fewest = (penalty, power), count
    clocks = _bregman(*posed(given.image), *best, most)
    return Outcome(seconds=clocks[-1], over=len(clocks) == most, note=f"{len(clocks)} iterations")


def _as_good(given: Any) -> Callable[[np.ndarray], bool]:
    """Whether a denoised image has an objective as low as Saddlery's."""

    def objective(flat: np.ndarray) -> float:
        x = flat.reshape(given.image.shape).astype(float)
        down, across = np.diff(x, axis=0, append=x[-1:]), np.diff(x, axis=1, append=x[:, -1:])
        return np.sum((x - given.image) ** 2) / 2 + given.weight * np.hypot(down, across).sum()

    target = objective(saddlery.solve(saddlery.create_problem("denoising", given.image, given.weight)).x)
    return lambda x: objective(x) <= target


def primal_dual(given: Any) -> Outcome:
    """Up to the last iterate that is still worse than Saddlery's, without the time to evaluate the objective."""
    import pylops
    import pyproximal
    from pyproximal.optimization.primaldual import PrimalDual

    is_good, f, tau, laps = _as_good(given), given.image.ravel(), 0.05, []  # the best tau of 0.005 to 0.35

    def check(x: np.ndarray) -> None:
        nonlocal started
        lap = time.perf_counter() - started
        if is_good(x):
            raise StopIteration
        laps.append(lap)
        started = time.perf_counter()

    gradient = pylops.Gradient(given.image.shape, kind="forward", edge=False, dtype=f.dtype)
    terms, most, started = (pyproximal.L2(b=f), pyproximal.L21(2, given.weight)), 2000, time.perf_counter()
    with suppress(StopIteration):
        PrimalDual(*terms, gradient, f, tau, 1 / (8 * tau), niter=most, callback=check)
    return Outcome(seconds=sum(laps), over=len(laps) == most, note=f"{len(laps)} iterations")


def _too_few(given: Any, denoised: Callable[[int], np.ndarray]) -> Outcome:
    """For a peer with no callback: the longest run of 12, 24, ... iterations that falls short, up to about 1 s."""
    is_good, count, short = _as_good(given), 12, Outcome(seconds=0.0, over=True)
    while short.seconds < 1:
        started = time.perf_counter()
        x = denoised(count)
        seconds = time.perf_counter() - started
        if is_good(x):
            break
        short, count = Outcome(seconds=seconds, over=True, note=f"{count} iterations are too few"), 2 * count
    return short


def tv_prox(given: Any) -> Outcome:
    from pyproximal import TV

    return _too_few(given, lambda n: TV(given.image.shape, given.weight, n, rtol=0).prox(given.image.ravel(), 1.0))


def chambolle(given: Any) -> Outcome:
    from skimage.restoration import denoise_tv_chambolle

    return _too_few(given, lambda n: denoise_tv_chambolle(given.image, given.weight, 0, n))


def coordinate_descent(given: Any) -> Outcome:
    """Its tolerance is a gap over |b|². Half of that bounds the objective from above, so its gap may be the wider."""
    from sklearn.linear_model import Lasso

    return Outcome(Lasso(given.weight / len(given.b), fit_intercept=False, tol=0.5e-4).fit(given.A, given.b).coef_)

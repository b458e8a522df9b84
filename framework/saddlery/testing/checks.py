"""The rules that make certificates true and checkpoints exact, as property tests."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from saddlery import registry
from saddlery.arrays import Array, Floats, Namespace, Shape
from saddlery.backend import Backend
from saddlery.checkpoints.describing import described, own_parts, rebuilt
from saddlery.checkpoints.resuming import resume
from saddlery.errors import ConvergenceWarning
from saddlery.functions import Function
from saddlery.lowered import Lowered
from saddlery.operators import Operator
from saddlery.problem import SaddleProblem
from saddlery.result import Status
from saddlery.solvers import Solver
from saddlery.solving import solve
from saddlery.testing import strategies
from saddlery.testing.endings import broken_rules
from saddlery.testing.planted import planted_problem


def _for_all[T](cases: T | st.SearchStrategy[T], examples: int, test: Callable[[T, np.random.Generator], None]) -> None:
    @settings(max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(cases if isinstance(cases, st.SearchStrategy) else st.just(cases), strategies.generators)
    def holds(case: T, random: np.random.Generator) -> None:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            test(case, random)

    holds()


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise AssertionError(rule)


def _started(backend: str | Backend) -> tuple[Backend, float]:
    """The backend, and the accuracy that its arithmetic can be held to."""
    started = backend if isinstance(backend, Backend) else registry.create_backend(backend)
    return started, 1e-10 if started.exact is started else 2e-4


def _as_resumed[T](part: T) -> T:
    """What a checkpoint would make of it."""
    tree = described(part)
    return part if own_parts(tree) else rebuilt(tree)


def _moreau_parts(xp: Namespace, f: Function, x: Array, step: float) -> tuple[Array, Array]:
    return f.prox(xp, x, step), f.conjugate_prox(xp, x / step, 1 / step)


def _values(xp: Namespace, f: Function, x: Array, y: Array) -> tuple[Array, Array]:
    return f.value(xp, x), f.conjugate(xp, y)


def _young_excess(f: Function, x: Floats, y: Floats) -> Floats:
    """f(x) + f*(y) - <x, y>, term by term. Rounding may leave a point just outside a domain, so both are nudged."""

    def terms(array: Array) -> Floats:
        return np.sum(array, axis=0) if f.grouped else np.asarray(array)

    def least(formula: Callable[[Namespace, Array], Array], z: Floats) -> Array:
        return np.min([terms(formula(np, near)) for near in (z, z - 1e-12, z + 1e-12, z * (1 - 1e-12))], axis=0)

    return np.asarray(least(f.value, x) + least(f.conjugate, y) - terms(x * y))


def check_function(
    functions: Function | st.SearchStrategy[Function],
    shape: Shape = strategies.SHAPE,
    backend: str | Backend = "numpy",
    examples: int = 15,
) -> None:
    """The value, the conjugate and the prox belong to one convex function of a variable of `shape`."""
    backend, accuracy = _started(backend)

    def test(f: Function, random: np.random.Generator) -> None:
        f.check_shape(shape)
        x, other, step = 2 * random.normal(size=shape), 2 * random.normal(size=shape), random.uniform(0.3, 3)
        u, y = _moreau_parts(np, f, x, step)
        assert_allclose(u + step * y, x, atol=1e-9, err_msg="prox and conjugate_prox break Moreau's identity")
        for name in "value", "conjugate":
            for point in u, y, x, np.zeros(shape):
                _require(not np.isnan(getattr(f, name)(np, point)).any(), f"{name} gives NaN; try 0 log 0, or 0 / 0")
        rule = "value(u) + conjugate(y) must be <u, y> for u = prox(x, step) and y = (x - u) / step"
        assert_allclose(_young_excess(f, u, y), 0, atol=1e-8, err_msg=rule)
        rule = "value(x) + conjugate(y) must be at least <x, y>; is each infinite outside its domain?"
        for pair in (x, y), (u, x), (u, y + u), (other, x):
            _require(np.all(_young_excess(f, *pair) > -1e-8), rule)
        rule = "project must give a point of the domain or its edge; by default it is prox with a tiny step"
        _require(np.all(_young_excess(f, f.project(np, x), y) < np.inf), rule)
        distance = np.linalg.norm(u - f.prox(np, other, step)) * (1 + step * f.strong_convexity)
        _require(distance <= np.linalg.norm(x - other) + 1e-8, "strong_convexity is too large")

        groups = np.arange(x.size).reshape(shape[0] if f.grouped else 1, -1)
        some = groups[:, random.permutation(groups.shape[1])[::2]]
        rule = "each term must depend on its own element alone, or on its own group if `grouped` is true"
        assert_allclose(f.restrict(some, shape).prox(np, x.flat[some], step), u.flat[some], atol=1e-9, err_msg=rule)
        assert_allclose(_as_resumed(f).prox(np, x, step), u, err_msg="`arguments` do not rebuild the function")

        exact = backend.exact
        parts = backend.run(_moreau_parts, backend.lower_function(f, shape), backend.asarray(x), step)
        for found, expected in zip(parts, (u, y), strict=True):
            assert_allclose(backend.to_host(found), expected, atol=10 * accuracy, err_msg=f"the prox on {backend.name}")
        for point in (u, y), (x, other):
            sums = exact.sums(_values, exact.lower_function(f, shape), *map(exact.asarray, point))
            expected = list(map(np.sum, _values(np, f, *point)))
            assert_allclose(sums, expected, 1e-11, 1e-11, err_msg=f"the values on {exact.name}, which must be float64")

    _for_all(functions, examples, test)


def check_operator(
    operators: Operator | st.SearchStrategy[Operator], backend: str | Backend = "numpy", examples: int = 15
) -> None:
    """All of the operator's methods describe one matrix. It is built in full, so keep the operator small."""
    backend, accuracy = _started(backend)

    def test(K: Operator, random: np.random.Generator) -> None:
        x, v, matrix = random.normal(size=K.input_shape), random.normal(size=K.output_shape), K.to_sparse().toarray()
        Kx, KTv = (matrix @ x.ravel()).reshape(K.output_shape), (v.ravel() @ matrix).reshape(K.input_shape)
        lowered = backend.lower_operator(K)
        for rule, found, expected, limit in (
            ("apply must be linear, and agree with to_sparse", K.apply(x), Kx, 1e-10),
            ("adjoint must be the transpose of apply", K.adjoint(v), KTv, 1e-10),
            ("`arguments` do not rebuild the operator", _as_resumed(K).apply(x), Kx, 1e-10),
            (f"apply on {backend.name}", backend.to_host(lowered.apply(backend.asarray(x))), Kx, accuracy),
            (f"adjoint on {backend.name}", backend.to_host(lowered.adjoint(backend.asarray(v))), KTv, accuracy),
        ):
            assert_allclose(found, expected, atol=limit, err_msg=rule, strict=True)
        _require(np.linalg.norm(matrix, 2) <= K.norm_bound() * (1 + 1e-10) + 1e-10, "norm_bound is below the norm")
        tau, sigma = K.diagonal_steps((random.uniform(0.01, 3, K.output_shape), random.uniform(0.01, 3, K.input_shape)))
        scaled = np.sqrt(sigma).reshape(-1, 1) * matrix * np.sqrt(tau).reshape(1, -1)
        _require(np.linalg.norm(scaled, 2) <= 1 + 1e-9, "the diagonal steps are too long; check absolute_sums")
        if K.restrictable:
            some = random.permutation(K.input_size)[None, ::2]
            found = K.restrict(some).apply(x.flat[some]).ravel()
            assert_allclose(found, matrix[:, some[0]] @ x.flat[some[0]], atol=1e-10, err_msg="restrict")

    _for_all(operators, examples, test)


def _check_steps(solver: Solver[Any], problem: SaddleProblem, backend: Backend) -> None:
    lowered = Lowered(problem, backend)
    state = solver.init(lowered)
    _require(state.iteration == 0, "init must give iteration 0")
    points = []
    for _ in range(2):
        after = solver.step(lowered, state, 7)
        _require(0 <= after.iteration <= 7, "step must take at most `limit` iterations")
        points.append([np.array(backend.to_host(array)) for array in solver.point(after)[:2]])
    _require(all(map(np.array_equal, *points)), "step must depend on its state alone, and must not change it")


def check_solver(
    solver: str | Solver[Any],
    problems: SaddleProblem | st.SearchStrategy[SaddleProblem] | None = None,
    backend: str | Backend = "numpy",
    tol: float | None = None,
    examples: int = 3,
) -> None:
    """The solver keeps to its limit, reaches `tol`, and resumes to the last bit.

    By default it is tried on each kind of `strategies.PROBLEMS` that it does not object to.
    """
    backend, _ = _started(backend)
    chosen: Solver[Any] = solver if isinstance(solver, Solver) else registry.find("solver", solver)
    tol, tried = max(chosen.default_tol, 1e-3) if tol is None else tol, []

    def test(problem: SaddleProblem, random: np.random.Generator) -> None:
        if chosen.objection(problem) is not None:
            return
        tried.append(problem)
        _check_steps(chosen, problem, backend)
        result = solve(problem, chosen, backend, tol, atol=tol)
        _require(result.status is Status.CONVERGED, f"it ended as {result.status} with a gap of {result.gap:.1e}")
        known = solve(problem, "halpern", "numpy", 1e-5, atol=1e-5)
        _require(result.dual - 1e-9 <= known.primal and known.dual <= result.primal + 1e-9, "the bounds are false")
        with tempfile.TemporaryDirectory() as folder:
            path, halfway = Path(folder, "run.h5"), result.history[(len(result.history) - 1) // 2].iteration
            solve(problem, chosen, backend, tol, atol=tol, checkpoint=path, callback=lambda r: r.iteration >= halfway)
            again = resume(path, problem, backend, solver=chosen)
        is_same = np.array_equal(again.values, result.values) and np.array_equal(again.v, result.v)
        _require(is_same and again.iterations == result.iterations, "a resumed run differs; is all in the state?")

    for cases in strategies.PROBLEMS.values() if problems is None else [problems]:
        _for_all(cases, examples, test)
    _require(tried, "the solver objected to every problem; pass some that it takes")


def check_endings(solver: str | Solver[Any], backend: str | Backend = "numpy", examples: int = 50) -> None:
    """The status, the gap, the bounds and the points agree with each other and with exact arithmetic.

    The problems have constraints of all kinds, and rows, columns, weights and offsets over thirty orders of
    magnitude. The solver need not converge on them, but an answer that it found must not be lost.
    """
    backend, _ = _started(backend)
    chosen: Solver[Any] = solver if isinstance(solver, Solver) else registry.find("solver", solver)

    def test(iterations: int, random: np.random.Generator) -> None:
        drawn = (planted_problem(random) for _ in range(2000))
        planted = next((one for one in drawn if chosen.objection(one.problem) is None), None)
        assert planted is not None, "the solver objected to every problem"
        broken = broken_rules(planted, chosen, backend, iterations)
        _require(not broken, "; ".join(broken))

    _for_all(st.sampled_from([1000, 300, 7, 0]), examples, test)


def check_backend(backend: str | Backend, examples: int = 5) -> None:
    """Every built-in function, operator and solver works on it as on `numpy`."""
    backend, _ = _started(backend)
    for functions in strategies.FUNCTIONS.values():
        check_function(functions, backend=backend, examples=examples)
    for operators in strategies.OPERATORS.values():
        check_operator(operators, backend, examples)
    for name, offer in registry.offers("solver").items():
        if offer.plugin.distribution == "saddlery" and isinstance(offer.value, Solver):
            check_solver(name, backend=backend, examples=1)

"""The measurements of gpu.py. Each imports only what it needs, and gives figures with their aims."""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import saddlery
import saddlery_problems as tools
from speed import inputs
from speed.runner import apart

TESTS = (
    "bad_input",
    "certificates",
    "checkpoints",
    "cover",
    "cover_models",
    "endings",
    "flatten",
    "functions",
    "learn",
    "opencl",
    "operators",
    "solve",
)
NUMBERS_A_STEP = 11
"""For each pixel. The dual update reads x̄ and v and writes v; the primal one reads v, x and f and writes x and x̄."""


class Setting(NamedTuple):
    kind: str
    """Of the OpenCL device, and JAX's platform."""
    scenes: tuple[str, ...]
    mask: tuple[int, int]
    """The side and the templates of the large mask."""
    side: int
    """Of the image to denoise."""
    seed: int = 7301

    @property
    def backend(self) -> str:
        return f"opencl:{self.kind}"


REAL = Setting("gpu", ("disks", "fish", "dense"), (4096, 100), 8192)
REHEARSAL = Setting("cpu", ("small",), (256, 100), 384)


class Figure(NamedTuple):
    """Higher is better."""

    what: str
    value: float
    aim: float | None
    details: str
    at_least: bool = False
    """The other side was stopped, so the value is a lower bound."""

    @property
    def holds(self) -> bool:
        return self.aim is None or self.value >= self.aim

    def __str__(self) -> str:
        verdict = "no aim" if self.aim is None else f"aim {self.aim:g}, {'holds' if self.holds else 'MISSED'}"
        return f"{self.what}: {'at least ' * self.at_least}{self.value:.3g}; {verdict} ({self.details})"


def devices(kind: str) -> list[Any]:
    import pyopencl as cl

    try:
        found = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:
        return []
    wanted = [device for device in found if device.type & getattr(cl.device_type, kind.upper())]
    return sorted(wanted, key=lambda device: -device.global_mem_size)


def _arrays(setting: Setting) -> tuple[Any, Any]:
    """CuPy and its FFTs, or what stands in for them."""
    if setting.kind == "cpu":
        import scipy.fft

        return np, scipy.fft
    import cupy
    import cupyx.scipy.fft

    return cupy, cupyx.scipy.fft


def _least(*works: Callable[[], object], runs: int = 3) -> list[float]:
    """The least time of each. They take turns, after one turn that is not counted."""

    def lap(work: Callable[[], object]) -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return list(np.min([list(map(lap, works)) for _ in range(runs + 1)][1:], axis=0))


def _cover(scene: Any, backend: str, **options: Any) -> Any:
    return tools.cover(scene.foreground, scene.templates, scene.mu, scene.tol, backend=backend, **options)


def tests(setting: Setting) -> Iterator[Figure]:
    """The backend `opencl` takes a GPU where there is one, so the suite's own cases run on it."""
    files = [f"tests/test_{name}.py" for name in TESTS] + ["plugins/saddlery-tv/tests/test_tv.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-k", "opencl or gpu", *files]
    status = subprocess.run(command, cwd=Path(__file__).parents[2], check=False).returncode
    yield Figure("The backend tests pass", float(status == 0), 1, f"pytest's exit status is {status}")


def published(setting: Setting) -> Iterator[Figure]:
    from speed.published import FFTBank, algorithm_1

    for name in setting.scenes:
        scene = inputs.named_scene(name, setting.seed)
        [ours] = _least(partial(_cover, scene, setting.backend))
        bank = FFTBank(scene, *_arrays(setting))
        algorithm_1(scene, bank, 0)  # compiles its kernels and plans its FFTs
        theirs, iterations, gap = algorithm_1(scene, bank, 120)
        details = f"{ours:.3g} s against {theirs:.3g} s for {iterations} iterations to a gap of {gap:.0e}"
        yield Figure(
            f"cover on {name}, times as fast as the published method", theirs / ours, 50, details, gap > scene.tol
        )


def pricing(setting: Setting) -> Iterator[Figure]:
    """At the solver's first dual point and at its last. The FFTs only find the lowest score, which is less work."""
    from speed.published import FFTBank

    scene, (xp, fft) = inputs.ellipses(setting.mask, setting.seed), _arrays(setting)
    problem, result = (
        tools.covering_problem(scene.foreground, scene.templates, scene.mu),
        _cover(scene, setting.backend).result,
    )
    points = {"first": (problem.v0, np.zeros((1, 1), np.intp)), "last": (result.v, result.working_set)}
    backend = saddlery.create_backend(setting.backend)
    price = backend.lower_operator(problem.K).price
    calls = [partial(price, backend.asarray(v), float(scene.mu), held) for v, held in points.values()]
    bank, start = FFTBank(scene, xp, fft), xp.asarray(np.asarray(problem.v0, np.float32))
    *ours, theirs = _least(*calls, lambda: min(float(block.min()) for block in bank.scores(start, 10)))
    expected = sum(float(xp.maximum(-scene.mu - block, 0).sum(dtype=float)) for block in bank.scores(start, 10))
    if not np.isclose(total := calls[0]()[0], expected, rtol=1e-2):
        raise AssertionError(f"the total gain is {total} by pricing, but {expected} by FFTs")
    for name, seconds in zip(points, ours, strict=True):
        details = f"{scene.label}: {1e3 * seconds:.3g} ms against {1e3 * theirs:.3g} ms"
        yield Figure(f"The {name} pricing, times as fast as FFTs", theirs / seconds, 4, details)


def _on_two_cores(setting: Setting) -> tuple[float, bool]:
    scene = inputs.ellipses(setting.mask, setting.seed)
    _cover(inputs.named_scene("small", setting.seed), "scipy")
    with warnings.catch_warnings(action="ignore", category=saddlery.ConvergenceWarning):
        started, result = time.perf_counter(), _cover(scene, "scipy", time_limit=360).result
    return time.perf_counter() - started, result.status != "converged"


def solve(setting: Setting) -> Iterator[Figure]:
    scene = inputs.ellipses(setting.mask, setting.seed)
    [ours] = _least(partial(_cover, scene, setting.backend), runs=1)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # the next process inherits it
    theirs, stopped = apart(_on_two_cores, setting)
    details = f"{scene.label}: {ours:.3g} s against {theirs:.3g} s"
    yield Figure("cover, times as fast as scipy on two cores", theirs / ours, 20, details, stopped)


def _copy_bandwidth(setting: Setting) -> float:
    """Bytes read and written in a second."""
    import pyopencl as cl

    context, size = cl.Context(devices(setting.kind)[:1]), 16 * setting.side**2
    queue = cl.CommandQueue(context)
    source, target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
    cl.enqueue_copy(queue, source, np.ones(size, np.uint8))

    def copies() -> None:
        for _ in range(20):
            cl.enqueue_copy(queue, target, source)
        queue.finish()

    return 2 * size * 20 / _least(copies)[0]


def _step_seconds(problem: Any, backend: Any) -> float:
    lowered, solver = saddlery.Lowered(problem, backend), saddlery.solvers.Accelerated(check_every=100)
    state = solver.init(lowered)
    iterations = solver.step(lowered, state, 100).iteration
    return _least(lambda: backend.wait(solver.step(lowered, state, 100).x))[0] / iterations


def bandwidth(setting: Setting) -> Iterator[Figure]:
    given, copy = inputs.noisy((setting.side,) * 2, setting.seed), _copy_bandwidth(setting)
    problem = saddlery.create_problem("denoising", given.image, given.weight)
    for backend in map(saddlery.create_backend, (setting.backend, f"{setting.backend}:float32")):
        size, seconds = 8 if backend.exact is backend else 4, _step_seconds(problem, backend)
        moved = NUMBERS_A_STEP * size * given.image.size / seconds
        details = f"{given.label}: {1e3 * seconds:.3g} ms, {moved / 1e9:,.0f} GB/s against {copy / 1e9:,.0f}"
        yield Figure(f"The float{8 * size} step's share of the copy bandwidth", moved / copy, 0.8, details)


def _plain_pdhg(given: Any, kind: str) -> Callable[[float], tuple[np.ndarray, int]]:
    """From the primal step to the image at a gap of 1e-4, and the iterations. It is one compiled loop in float32."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # OpenCL needs room on the same device
    import jax
    from jax import numpy as jnp

    def gradient(x):
        return jnp.diff(x, axis=0, append=x[-1:]), jnp.diff(x, axis=1, append=x[:, -1:])

    def divergence(down, across):
        return jnp.diff(down, axis=0, prepend=0.0) + jnp.diff(across, axis=1, prepend=0.0)

    @jax.jit
    def run(f, tau):
        def step(_, point):
            x, x_bar, v = point
            v = [part + difference / (8 * tau) for part, difference in zip(v, gradient(x_bar), strict=True)]
            shrink = 1 / jnp.maximum(1, jnp.sqrt(v[0] ** 2 + v[1] ** 2) / given.weight)
            v = v[0] * shrink, v[1] * shrink
            x_next = (x + tau * (divergence(*v) + f)) / (1 + tau)
            return x_next, 2 * x_next - x, v

        def is_open(state):
            iterations, (x, _, v) = state
            primal = jnp.sum((x - f) ** 2 / 2 + given.weight * jnp.hypot(*gradient(x)))
            dual = -jnp.sum((pull := divergence(*v)) * (f + pull / 2))
            return (primal - dual > 1e-4 * primal) & (iterations < 20_000)

        start = 0, (f, f, (jnp.zeros_like(f), jnp.zeros_like(f)))
        return jax.lax.while_loop(is_open, lambda s: (s[0] + 20, jax.lax.fori_loop(0, 20, step, s[1])), start)

    def solved(tau: float) -> tuple[np.ndarray, int]:
        iterations, (x, *_) = run(jax.device_put(given.image, jax.devices(kind)[0]), tau)
        return np.asarray(x), int(iterations)

    return solved


def jax(setting: Setting) -> Iterator[Figure]:
    """Both sides go from an array on the host to an array on the host, and neither's compiling is counted."""
    given = inputs.noisy((setting.side,) * 2, setting.seed)

    def denoise() -> Any:
        return saddlery.solve(saddlery.create_problem("denoising", given.image, given.weight), backend=setting.backend)

    result, [ours], pdhg = denoise(), _least(denoise, runs=2), _plain_pdhg(given, setting.kind)
    for steps, tau, aim in ("equal", 8**-0.5, 2), ("tuned", 0.05, None):
        (x, iterations), [theirs] = pdhg(tau), _least(partial(pdhg, tau), runs=1)
        if (distance := np.sqrt(np.mean((x - result.x) ** 2))) > 1e-2:
            raise AssertionError(f"the two answers are {distance} apart")
        details = (
            f"{given.label}: {ours:.3g} s for {result.iterations} iterations against {theirs:.3g} s for {iterations}"
        )
        yield Figure(f"Denoising, times as fast as JAX's PDHG with {steps} steps", theirs / ours, aim, details)


PARTS = {part.__name__: part for part in (tests, published, pricing, solve, bandwidth, jax)}


def report(name: str, setting: Setting) -> bool:
    """Print each figure of a part as it comes, and say whether all hold."""
    warnings.simplefilter("error", saddlery.ConvergenceWarning)
    holds = True
    for figure in PARTS[name](setting):
        print(figure, flush=True)
        holds &= figure.holds
    return bool(holds)

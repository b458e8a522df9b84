import ctypes
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from every_kernel import faults_in_every_kernel
from saddlery import BackendUnavailableError, DeviceError, Lowered, SaddleProblem, create_backend, create_problem, solve
from saddlery.functions import L1, Conjugate, GroupL2, SquaredL2
from saddlery.lowered import scaled
from saddlery.operators import Convolution, Custom, GridDifferences, Scaled, Stack, WindowDifferences
from saddlery.solvers import Halpern
from saddlery.testing import check_backend
from saddlery_backends.cache import Entry
from saddlery_backends.native import compiler, device, program, team


def denoising(side=200):
    image = np.random.default_rng(0).random((side, side))
    return SaddleProblem(SquaredL2(1, image), GridDifferences(image.shape), Conjugate(GroupL2(0.02)))


def test_it_conforms():
    check_backend("native", examples=2)


def test_auto_takes_it_and_says_what_ran_on_scipy():
    assert solve(denoising(), tol=0.1).backend == "native"
    K = Custom(lambda x: 2 * x, lambda v: 2 * v, (5,), (5,), 2.0)
    backend = pickle.loads(pickle.dumps(create_backend("native")))
    problem = SaddleProblem(SquaredL2(centre=np.arange(5)), K, Conjugate(L1()))
    assert solve(problem, backend=backend).backend == "native (partly on scipy)"
    assert solve(denoising(), backend=backend, tol=0.1).backend == "native"


def test_the_c_library_supplies_exp_log_and_pow():
    backend, x = create_backend("native"), np.array([0.0, 1e-300, 0.3, 7.0, 800.0, -1.0, np.nan])
    found = backend.run(lambda xp, x: (xp.exp(x), xp.log(x), x**1.7), backend.asarray(x))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(list(map(backend.to_host, found)), [np.exp(x), np.log(x), x**1.7], 1e-15)
    assert not backend.used_host


STENCILS = {
    "grid": GridDifferences,
    "some axes": lambda shape: GridDifferences(shape, [-2]),
    "window": lambda shape: WindowDifferences(shape, [(0, 1), (3, -2), (-1, 4)]),
    "blur": lambda shape: Stack([Convolution(np.ones((5, 3)), shape), Scaled(GridDifferences(shape, [-2, -1]), 2.0)]),
}


@pytest.mark.parametrize("stencil", STENCILS)
@given(shape=st.sampled_from([(2, 7), (23, 1), (37, 19), (3, 29, 11), (3, 3, 3)]), band=st.integers(1, 3000))
def test_a_wave_gives_the_bits_of_launches_one_by_one(stencil, shape, band):
    image = np.random.default_rng(0).random(shape)
    problem = SaddleProblem(SquaredL2(1, image), STENCILS[stencil](shape), Conjugate(L1(0.05)))

    def iterate(**settings):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in settings.items():
                patch.setattr(device, name, value)
            lowered, solver = Lowered(problem, create_backend("native")), Halpern(check_every=9)
            return list(map(lowered.backend.to_host, solver.step(lowered, solver.init(lowered), 9).z))

    for in_wave, alone in zip(iterate(_BAND=band), iterate(_LONGEST_QUEUE=1), strict=True):
        np.testing.assert_array_equal(in_wave, alone)


def test_the_iterations_between_checks_are_one_wave(monkeypatch):
    lowered, solver, calls = Lowered(denoising(), create_backend("native")), Halpern(check_every=10), []
    state, run = solver.step(lowered, solver.init(lowered), 10), team.team()
    monkeypatch.setattr(device, "team", lambda: lambda *given: calls.append(given[2]) or run(*given))
    solver.step(lowered, state, 10)
    assert [extent for extent in calls if extent > 1] == [200 + 21]


def test_a_buffer_is_reused_only_once_it_is_let_go():
    backend, values = create_backend("native"), np.random.default_rng(0).random(6000)
    kept = backend.run(scaled, backend.asarray(changing := values.copy()), 2.0)
    changing[:] = 0  # before the kernel has run
    piece = backend.device.part(backend.run(scaled, kept, 3.0), 1000, (5000,))
    for factor in range(100):
        backend.run(scaled, backend.asarray(np.ones(5500 + 10 * factor)), factor)
    np.testing.assert_array_equal(backend.to_host(kept), 2 * values)
    np.testing.assert_array_equal(backend.to_host(piece), 6 * values[1000:])


def test_threads_that_solve_at_once_get_the_same_bits():
    def answer(seed):
        return solve(denoising(150 + seed), backend="native").x.tobytes()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answer, range(8))) == list(map(answer, range(8)))


TARGETS = [("x86_64", "win32"), ("aarch64", "win32"), ("aarch64", "darwin"), ("aarch64", "linux")]


@pytest.fixture(scope="module")
def every_source():
    def formula(xp, x):
        return xp.exp(x) + xp.log(x) + x**1.5 + xp.sqrt(x)

    backend = create_backend("native")
    assert not faults_in_every_kernel(backend)
    backend.sums(formula, backend.asarray(np.ones(3)))
    return [team.team_source(), *(one.source for one in backend.device._programs.values())]


@pytest.mark.parametrize(("machine", "system"), TARGETS)
def test_every_kernel_compiles_and_links_for_other_systems(every_source, machine, system, tmp_path):
    """host.h asserts that indices have 64 bits. With `-z defs` a library may need no symbol from elsewhere."""
    target, magic = compiler.Target(machine, system), {"win32": b"MZ", "darwin": b"\xcf\xfa", "linux": b"\x7fE"}[system]
    for source in [*every_source, *[compiler.c_source("processor.c")] * (machine == "x86_64")]:
        assert compiler.compiled(source, target, tmp_path).read_bytes().startswith(magic)


@pytest.mark.parametrize("processor", ["skylake_avx512", "znver5"])
def test_pricing_reads_whole_vectors_with_avx_512(every_source, processor, monkeypatch, tmp_path):
    monkeypatch.setattr(compiler, "_FLAGS", (*compiler._FLAGS, "-S"))
    [source] = (source for source in every_source if "price(mathematics" in source)
    assembly = compiler.compiled(source, compiler.Target("x86_64", "linux", processor), tmp_path).read_text()
    assert "vpsubd" in assembly
    assert "gather" not in assembly


ANSWER = "EXPORT int answer(void) { return 42; }"


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """The sources that get compiled, under an empty cache."""
    compiler.loaded(ANSWER, compiler.tuned())
    sources, compiled = [], compiler.compiled
    monkeypatch.setenv("SADDLERY_CACHE", str(tmp_path))
    monkeypatch.setattr(compiler, "compiled", lambda *given: sources.append(given[0]) or compiled(*given))
    return sources


def answer():
    return compiler.loaded(ANSWER, compiler.tuned()).answer()


def test_the_cache_goes_by_source_compiler_and_processor(builds, monkeypatch):
    assert (answer(), answer(), len(builds)) == (42, 42, 1)
    assert compiler.loaded(ANSWER.replace("42", "43"), compiler.tuned()).answer() == 43
    path, _ = compiler._compiler()
    monkeypatch.setattr(compiler, "_compiler", lambda: (path, "another version"))
    assert (answer(), len(builds)) == (42, 3)
    monkeypatch.setattr(compiler, "_processor", lambda: b"another machine with the same home folder")
    assert (answer(), len(builds)) == (42, 3 + (compiler.tuned().processor == "native"))


def test_a_file_that_was_cut_short_is_never_loaded(builds, tmp_path):
    library = compiler.compiled(ANSWER, compiler.tuned(), tmp_path).read_bytes()
    kept = compiler._entry(ANSWER, compiler.tuned()).store(library, compiler.tuned().suffix)
    kept.write_bytes(library[: len(library) // 2])
    kept.with_name("left-by-a-kill").write_bytes(library[:100])
    assert (answer(), answer(), len(builds)) == (42, 42, 2)


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_a_cache_that_others_can_write_is_not_used(builds, tmp_path):
    answer()
    assert (tmp_path / "kernels").stat().st_mode & 0o777 == 0o700
    (tmp_path / "kernels").chmod(0o777)
    assert (answer(), len(builds)) == (42, 2)
    assert Entry("anything").store(b"", ".json") is None


def test_it_runs_where_the_cache_cannot_be_written_or_run(builds, monkeypatch, tmp_path):
    load = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda path: load("/no/exec" if path.startswith(str(tmp_path)) else path))
    assert answer() == 42
    (tmp_path / "file").touch()
    monkeypatch.setenv("SADDLERY_CACHE", str(tmp_path / "file"))
    assert answer() == 42


def test_it_runs_for_a_user_with_no_home(builds, monkeypatch):
    monkeypatch.setenv("SADDLERY_CACHE", "~nobody-of-this-name/cache")
    assert answer() == 42


def test_a_formula_whose_numbers_change_is_compiled_once():
    backend = create_backend("native")
    x = backend.asarray(np.ones(3))
    found = [backend.to_host(backend.run(lambda xp, x, k=k: x * (k / 7) + 1, x))[0] for k in range(20, 30)]
    assert found == [k / 7 + 1 for k in range(20, 30)]
    assert len(backend.device._programs) == 1


def test_processes_with_no_path_fill_an_empty_cache_at_once(tmp_path):
    code = "import saddlery as s; print(s.solve(s.create_problem('figure4'), 'fpd', 'native').primal)"
    settings = os.environ | {"SADDLERY_CACHE": str(tmp_path), "PATH": "", "HOME": str(tmp_path / "none")}
    runs = [subprocess.Popen([sys.executable, "-c", code], env=settings, stdout=subprocess.PIPE) for _ in range(3)]
    expected = solve(create_problem("figure4"), "fpd", "native").primal
    assert [float(run.communicate()[0]) for run in runs] == [expected] * 3
    assert [path.name for path in tmp_path.iterdir()] == ["kernels"]


def broken(*given):
    raise DeviceError("the native backend cannot compile a kernel: the disk is full")


def test_without_a_compiler_auto_says_so_and_the_name_is_refused(monkeypatch, caplog):
    monkeypatch.setattr(device, "team", broken)
    assert solve(denoising(), tol=0.1).backend == "scipy"
    assert "native is not used: the native backend cannot compile" in caplog.text
    with pytest.raises(BackendUnavailableError, match="the disk is full"):
        solve(denoising(), backend="native")


def test_a_compiler_that_fails_later_moves_the_run_and_keeps_its_iterations(monkeypatch):
    def break_at_20(record):
        seen.append(record.iteration)
        if record.iteration == 20:
            monkeypatch.setattr(device, "build_missing", broken)

    seen = []
    result = solve(denoising(), tol=1e-7, callback=break_at_20)
    assert (result.status, result.backend) == ("converged", "scipy after native")
    assert seen == sorted(seen)
    assert result.iterations > 20


def test_a_faulty_source_names_its_fault():
    with pytest.raises(DeviceError, match=r"cannot compile a kernel.*undeclared identifier 'abacus'"):
        program.Program("kernel void f(const long n) { abacus; }", "f", "q").build()

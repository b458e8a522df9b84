"""Saving and resuming within one process."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from saddlery import (
    ConvergenceWarning,
    InputError,
    SaddleProblem,
    Status,
    create_problem,
    read_checkpoint,
    resume,
    solve,
)
from saddlery.cli import main
from saddlery.functions import L1, Box, Conjugate, Function, SquaredL2
from saddlery.operators import Custom, Matrix, TemplateBank
from saddlery.solvers import FPD
from saddlery.testing.strategies import PROBLEMS
from saddlery_problems import cover
from saddlery_problems.covering.figure4 import figure4
from strategies import stopping_early

FIXTURES = Path(__file__).parent / "checkpoints"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def begun(problem, *arguments, path="run.h5", until=1, **options):
    with pytest.warns(ConvergenceWarning):
        return solve(problem, *arguments, checkpoint=path, callback=lambda r: r.iteration >= until, **options)


def saddlery(line, code=0):
    with stopping_early():
        done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def assert_same(first, second):
    np.testing.assert_array_equal(first.values, second.values)
    np.testing.assert_array_equal(first.v, second.v)
    assert [r._replace(seconds=0) for r in first.history] == [r._replace(seconds=0) for r in second.history]


@pytest.mark.parametrize(("solver", "tol"), [("fpd", 1e-2), ("nesterov", 0.5), ("halpern", 1e-3), ("working-set", 0)])
def test_the_file_alone_gives_the_unbroken_result(backend, solver, tol):
    problem = create_problem("figure4")
    with stopping_early():
        whole = solve(problem, solver, backend, tol, max_iterations=300)
    begun(problem, solver, backend, tol, max_iterations=300)
    with stopping_early():
        assert_same(resume("run.h5", backend=backend), whole)
    assert list(Path().iterdir()) == [Path("run.h5")]


@given(problem=st.one_of(*PROBLEMS.values()))
def test_a_run_may_be_broken_at_every_check(tmp_path_factory, problem):
    path, whole = tmp_path_factory.mktemp("run") / "run.h5", solve(problem, tol=1e-6, atol=1e-6)
    with stopping_early():
        result = solve(problem, tol=1e-6, atol=1e-6, checkpoint=path, time_limit=0)
        while result.status is not Status.CONVERGED:
            result = resume(path, callback=lambda record, seen=result.iterations: record.iteration > seen)
    assert_same(result, whole)


def test_the_backend_and_its_precision_carry_over():
    whole = solve(create_problem("figure4"), "halpern", "opencl:cpu:float32", 1e-2)
    begun(create_problem("figure4"), "halpern", "opencl:cpu:float32", 1e-2)
    assert_same(resume("run.h5"), whole)


@pytest.mark.parametrize("solver", ["halpern", "working-set"])
def test_another_backend_and_a_tighter_tolerance(backend, solver):
    rough = solve(create_problem("figure4"), solver, backend, 0.1, checkpoint="run.h5")
    assert resume("run.h5").iterations == rough.iterations
    fine = resume("run.h5", backend="opencl" if backend.name != "opencl" else "scipy", tol=1e-6)
    assert fine.history[: len(rough.history) - 1] == rough.history[:-1]
    assert fine.gap <= 1e-6
    assert np.count_nonzero(fine.x > 0.5) == 5


def test_resuming_cover_gives_a_covering():
    scene = figure4()
    with pytest.warns(ConvergenceWarning):
        cover(*scene[:3], checkpoint="run.h5", time_limit=0)
    again = resume("run.h5")
    np.testing.assert_array_equal(again.placements, scene.placements)
    np.testing.assert_array_equal(again.relaxed.v, cover(*scene[:3]).relaxed.v)


def test_a_template_that_never_reaches_the_image_survives():
    ring = np.pad(np.zeros((9, 9)), 1, constant_values=1)
    problem = SaddleProblem(Box(0, 1), TemplateBank([ring, np.ones((1, 1))], (2, 2)), Conjugate(L1(1, 0.5)))
    begun(problem, until=0)
    assert resume("run.h5", atol=1e-6).primal < 1e-6


@dataclass(frozen=True)
class Ridge(Function):
    weight: float

    def value(self, xp, x):
        return self.weight * x * x / 2

    def conjugate(self, xp, y):
        return y * y / self.weight / 2

    def prox(self, xp, x, step):
        return x / (1 + step * self.weight)


def own_problem(gain=2.0, weight=1.0, target=1.0):
    K = Custom(lambda x: gain * np.cumsum(x), lambda v: gain * np.cumsum(v[::-1])[::-1], 9, 9, norm=30)
    return SaddleProblem(Ridge(weight), K, Conjugate(SquaredL2(1, target * np.arange(9))))


def test_own_code_is_passed_again_and_checked():
    begun(own_problem())
    with pytest.raises(InputError, match=r"code of your own \(Ridge, Custom\).*pass the problem again"):
        resume("run.h5")
    for changed, place in (
        (own_problem(gain=2.001), "what K computes"),
        (own_problem(weight=1.5), "g.weight"),
        (own_problem(target=2), "h.function.centre"),
        (replace(own_problem(), g=SquaredL2()), "in g"),
        (create_problem("figure4"), "shapes"),
    ):
        with pytest.raises(InputError, match=f"not the problem in run.h5.*{place}"):
            resume("run.h5", changed)
    assert_same(resume("run.h5", own_problem()), solve(own_problem()))


def test_an_own_solver_is_passed_again_and_checked():
    class Mine(FPD):
        name = "mine"

    begun(create_problem("figure4"), Mine(0.5), tol=1e-2)
    with pytest.raises(InputError, match=r"your own .*Mine"):
        resume("run.h5")
    with pytest.raises(InputError, match=r"solver\.step_ratio"):
        resume("run.h5", solver=Mine(0.6))
    assert_same(resume("run.h5", solver=Mine(0.5)), solve(create_problem("figure4"), Mine(0.5), tol=1e-2))


def test_a_solver_that_hides_its_arguments_is_still_told_apart():
    class Wrapper(FPD):
        def __init__(self, ratio):
            super().__init__(ratio)

    begun(create_problem("figure4"), Wrapper(0.5))
    with pytest.raises(InputError, match=r"solver\.step_ratio"):
        resume("run.h5", solver=Wrapper(0.6))


def test_an_exception_saves_the_last_check():
    with pytest.raises(ZeroDivisionError):
        solve(create_problem("figure4"), "fpd", checkpoint="run.h5", callback=lambda r: 0 / (r.iteration - 100))
    saved = read_checkpoint("run.h5")
    assert (saved.history[-1].iteration, saved.status, saved.live) == (100, "interrupted", False)


def test_kept_iterates_survive_saves_and_resumes_and_change_nothing():
    problem = create_problem("figure4")
    begun(problem, FPD(check_every=10), until=70, keep_every=30, checkpoint_every=0, max_iterations=130)
    with stopping_early():
        assert_same(resume("run.h5", checkpoint="copy.h5"), solve(problem, FPD(check_every=10), max_iterations=130))
    assert read_checkpoint("run.h5").kept == (0, 30, 60)
    iterates, history = dict(read_checkpoint("copy.h5").iterates()), read_checkpoint("copy.h5").history
    assert list(iterates) == [0, 30, 60, 90, 120]
    assert problem.g(iterates[30].x) + Conjugate(problem.h)(problem.K.apply(iterates[30].x)) >= history[3].primal - 1e-9
    assert not np.array_equal(iterates[90].v, iterates[120].v)


def test_a_new_run_leaves_any_existing_file_alone():
    problem = create_problem("figure4")
    solve(problem, checkpoint="run.h5")
    Path("notes.txt").write_text("mine")
    before = {name: name.read_bytes() for name in Path().iterdir()}
    for name in before:
        with pytest.raises(InputError, match="exists already"):
            solve(problem, checkpoint=name)
    with pytest.raises(InputError, match="exists already"):
        resume("run.h5", checkpoint="notes.txt")
    assert {name: name.read_bytes() for name in Path().iterdir()} == before


def test_a_live_run_can_be_read_but_not_taken_over():
    seen = []

    def meddle(record):
        with h5py.File("run.h5") as held:
            readers.append(h5py.File("run.h5"))
            assert held["history/iteration"][-1] == record.iteration
        seen.append(json.loads(saddlery("inspect run.h5 --json")))
        for other in lambda: resume("run.h5"), lambda: solve(create_problem("figure4"), checkpoint="run.h5"):
            with pytest.raises(InputError, match="still going"):
                other()

    readers = []
    result = solve(
        create_problem("figure4"),
        checkpoint="run.h5",
        checkpoint_every=0,
        callback=lambda r: r.gap > 1e-4 and meddle(r),
    )
    assert [(s["iteration"], s["primal"], s["status"], s["live"]) for s in seen] == [
        (r.iteration, r.primal, "running", True) for r in result.history[:-1]
    ]
    assert [reader["history/gap"][-1] for reader in readers] == [r.gap for r in result.history[:-1]]


def test_the_command_writes_the_same_files_from_anywhere(monkeypatch):
    saddlery("cover --sample coins --out whole")
    assert "saddlery resume job/run.h5" in saddlery(
        "cover --sample coins --out job/out --checkpoint job/run.h5 --time-limit 0", code=3
    )
    Path("job").rename("moved")
    monkeypatch.chdir("whole")
    assert saddlery("resume ../moved/run.h5").startswith("24 objects")
    assert json.loads(saddlery("resume ../moved/run.h5 --json --out ../again"))["count"] == 24
    shutil.rmtree("../moved/out")
    assert resume("../moved/run.h5").status is Status.CONVERGED
    whole, *others = (
        {p.name: p.read_bytes() for p in Path(out).iterdir()} for out in (".", "../moved/out", "../again")
    )
    assert others == [whole, whole]


def test_inspect_describes_and_plots():
    result = solve(create_problem("figure4"), "halpern", checkpoint="run.h5")
    text = saddlery("inspect run.h5 --plot pictures/run.png")
    assert f"{result.iterations} iterations of halpern" in text
    assert "K = TemplateBank" in text
    assert text.count("*") > 5
    assert Path("pictures/run.png").read_bytes().startswith(b"\x89PNG")


def test_an_infinite_gap_is_null_in_json():
    begun(SaddleProblem(Box(0, 1), Matrix(np.ones((1, 2))), Conjugate(Box(5, 6))))
    facts = json.loads(saddlery("inspect run.h5 --json --plot run.svg"))
    assert (facts["gap"], facts["primal"], facts["status"]) == (None, None, "stopped")


@pytest.mark.parametrize("options", [{"keep_every": 5}, {"checkpoint": 3}, {"checkpoint": "a.h5", "keep_every": 0}])
def test_bad_options(options):
    with pytest.raises(InputError, match=r"checkpoint|keep_every"):
        solve(create_problem("figure4"), **options)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("v*.h5")))
def test_files_of_released_formats_open_and_go_on(name):
    """These files are never made again: every later release must pass this with them as they are."""
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    shutil.copy(FIXTURES / name, name)
    stored = read_checkpoint(name)
    assert stored.history[-1].iteration == expected["iteration"]
    assert [iteration for iteration, _ in stored.iterates()] == expected["kept"]
    summary = json.loads(saddlery(f"resume {name} --json"))
    assert summary["primal"] == pytest.approx(expected["primal"], rel=2 * stored.options["tol"])
    assert summary.get("count") == expected.get("count")
    if "objects" in expected:
        assert len(resume(name)) == expected["objects"]

"""The time limit, on a clock that only the tests move."""

import json
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy import sparse
from skimage import data

import saddlery_problems as tools
from saddlery import ConvergenceWarning, EmbeddingProblem, InputError, compare, resume, solve
from saddlery.cli import main
from saddlery.embedding import spectral, splitting
from saddlery.operators import TemplateBank, WindowDifferences
from saddlery_problems.covering import covering_problem, rounding
from saddlery_problems.learning import matching
from saddlery_problems.objects import finding

pytestmark = pytest.mark.filterwarnings(r"ignore:.* stopped \(time-limit\):saddlery.ConvergenceWarning")

STEPS = np.arange(20) - 9.5
DOTS = np.tile(np.hypot(STEPS[:, None], STEPS) <= 6, (4, 4))
PHOTO = data.coffee()[::8, ::8]


class Clock:
    def __init__(self, monkeypatch):
        self.now, self._monkeypatch = 0.0, monkeypatch
        monkeypatch.setattr(time, "perf_counter", lambda: self.now)

    def charge(self, owner, name, seconds):
        """Each call of this function takes so long."""
        function = getattr(owner, name)

        def slow(*arguments, **options):
            self.now += seconds
            return function(*arguments, **options)

        self._monkeypatch.setattr(owner, name, slow)


@pytest.fixture
def clock(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Clock(monkeypatch)


@pytest.mark.parametrize("solver", ["halpern", "fpd", "nesterov"])
def test_a_long_step_is_abandoned(clock, solver):
    clock.charge(TemplateBank, "apply", 1)
    result = solve(covering_problem(DOTS, [np.ones((5, 5))], 3), solver, "numpy", time_limit=5)
    assert (result.status, result.iterations) == ("time-limit", 0)
    assert result.dual <= result.primal
    assert clock.now <= 5 + 1 + 3  # the margin, and the iteration and check that are under way


def test_a_run_goes_on_exactly_after_an_abandoned_step(clock):
    whole = tools.flatten(PHOTO, backend="numpy")
    clock.charge(WindowDifferences, "apply", 1)
    first = tools.flatten(PHOTO, backend="numpy", time_limit=16, checkpoint="run.h5").result
    assert first.status == "time-limit"
    assert 0 < first.iterations == first.history[-2].iteration
    assert np.array_equal(resume("run.h5").result.x, whole.result.x)


def test_the_set_up_counts_but_leaves_the_solve_the_margin(clock):
    clock.charge(finding, "checked", 50)
    clock.charge(TemplateBank, "shortlist", 1)
    found = tools.find_objects(DOTS, diameter=5, tol=0, time_limit=20, backend="numpy")
    assert (found.result.status, clock.now) == ("time-limit", 52)
    assert len(found)


@pytest.mark.parametrize(("inputs", "seconds"), [("a.png", 20), ("a.png b.png", 40)])
def test_a_command_counts_the_set_up_of_each_image(clock, inputs, seconds):
    for name in inputs.split():
        Image.fromarray(DOTS).save(name)
    clock.charge(finding, "checked", 15)
    clock.charge(TemplateBank, "shortlist", 1)
    done = CliRunner().invoke(main, f"cover {inputs} --diameter 5 --tol 0 --time-limit 20 --backend numpy --json")
    assert (done.exit_code, clock.now) == (3, seconds)
    summary = json.loads(done.stdout)
    assert {run["status"] for run in summary.get("runs", [summary])} == {"time-limit"}


def test_the_rounding_stops_with_a_true_objective(clock):
    f, template = np.pad(np.ones((40, 40)), 5), DOTS[3:17, 3:17]
    clock.charge(rounding._Search, "_try", 0.5)
    with pytest.warns(ConvergenceWarning, match="cut the rounding short"):
        found = tools.cover(f, [template], 30, tol=0.05, time_limit=2)
    assert clock.now <= 2 + 1
    bank = TemplateBank([template], f.shape)
    columns = np.ravel_multi_index(tuple(found.placements.T), bank.input_shape)
    depth = bank.restrict(columns).apply(np.ones(len(columns)))
    assert found.objective == pytest.approx(30 * len(columns) + np.sum(f * (1 - depth).clip(0) + (1 - f) * depth))
    assert found.excess < 0.5


def test_both_stages_of_the_envelope_share_the_limit(clock):
    clock.charge(TemplateBank, "shortlist", 1)
    found = tools.cover(
        DOTS, [np.ones((5, 5))], 3, backend="numpy", model="envelope", time_limit=2, checkpoint="run.h5"
    )
    assert found.result.status == resume("run.h5").result.status == "time-limit"
    assert clock.now <= 2 + 1


@pytest.mark.parametrize("solver", ["auto", "bregman"])
def test_an_embedding_stops_within_a_step(clock, solver):
    clock.charge(splitting.Splitting, "bregman", 2)
    found = tools.segment(PHOTO, solver=solver, time_limit=5)
    assert found.found.result.status == "time-limit"
    assert clock.now <= 5 + 1 + 2
    assert found.labels(4).max() == 3


def test_a_spectral_start_gives_way_to_a_rough_one(clock, monkeypatch):
    factorised = spectral.factorised
    monkeypatch.setattr(spectral, "factorised", lambda A: clock.charge(clock, "solve", 1) or clock.solve)
    path = sparse.diags_array([np.ones(499)] * 2, offsets=[-1, 1])
    clock.solve = factorised(sparse.csr_array(3 * sparse.eye_array(500) - path))
    result = solve(EmbeddingProblem(path, 8, pieces=np.arange(500)), time_limit=3)
    assert (result.status, clock.now) == ("time-limit", 4)
    assert result.violation < 1e-9


def test_learning_stops_between_poses_and_goes_on_to_its_end(clock):
    clock.charge(matching.Matcher, "_fits", 1)
    first = tools.learn_templates([DOTS], 15, turns=40, time_limit=5, checkpoint="run.h5")
    assert first.result.status == "time-limit"
    assert clock.now <= 5 + 1 + 2  # a pose on each thread
    assert resume("run.h5").counts == [16]


@pytest.mark.parametrize("name", ["tol", "time_limit", "max_iterations", "repeats", "workers"])
def test_an_absurd_setting_of_a_run_is_refused_by_its_name(name):
    with pytest.raises(InputError, match=f"^{name} must be"):
        compare("figure4", "fpd", **{name: 10**70})


def test_compare_takes_the_longest_limit():
    problem = covering_problem(DOTS, [DOTS[3:17, 3:17]], 3)
    assert compare(problem, "working-set", "numpy", repeats=1, time_limit=1e9).rows[0]["status"] == "converged"

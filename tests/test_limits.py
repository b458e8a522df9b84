"""Every number has a range, and a hint that is far from the truth costs a bounded amount of work."""

import math
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import saddlery_problems as tools
from saddlery import InputError, limits, registry
from saddlery.cli import main
from saddlery.limits import Range
from saddlery.operators import TemplateBank
from saddlery_problems import limits as tool_limits
from saddlery_problems.covering import rounding
from saddlery_problems.covering.effort import tolerance_for
from saddlery_problems.embedding import colour_affinity, contour_affinity
from saddlery_problems.objects import seeds
from saddlery_problems.objects.finding import pose
from saddlery_problems.objects.foregrounds import from_colour, from_local_threshold

ABSURD = "nan", "inf", "-inf", "1e300", "-1e300", str(10**70)
LISTS = "--diameter", "--scales", "--pixel-size", "--foreground-colour", "--background-colour"
COUNTED_IN_THE_FILE = "--page", "--time", "--series"
NUMBER_OPTIONS = [
    (name, option.opts[-1], option.nargs)
    for name in ("cover", "learn", "segment", "contours", "flatten", "intrinsic", "resume")
    for option in registry.find("command", name).params
    if option.opts[-1] in LISTS
    or (
        isinstance(option.type, click.types.IntParamType | click.types.FloatParamType | click.Tuple)
        and option.opts[-1] not in COUNTED_IN_THE_FILE
    )
]


def disc(diameter, side=None):
    steps = np.arange(side or diameter) - ((side or diameter) - 1) / 2
    return np.hypot(steps[:, None], steps) <= diameter / 2


DOTS = np.tile(disc(12, 20), (3, 3))
KEY = np.tri(12)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(DOTS).save("dots.png")
    Image.fromarray(np.pad(KEY, 2) > 0).save("key.png")


def saddlery(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(("command", "flag", "count"), NUMBER_OPTIONS)
def test_an_absurd_number_is_refused_by_its_options_name(command, flag, count):
    for value in ABSURD:
        done = saddlery(f"{command} dots.png {flag} {value}{' 1' * (count - 1)}")
        assert done.exit_code == 2
        assert flag in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--pixel-size 1e-300", "'--pixel-size': it must be a number from 1e-09 to 1e+09"),
        ("--levels nan 1", "'--levels': it must be a number"),
        ("--template key.png --turns 100000", "'--turns': it must be a whole number from 1 to 360"),
        ("--template key.png --turns 360 --scales 1,2 --mirror", "poses that turns, scales and mirror make"),
        ("--template key.png --turns 360 --scales 10", "the sum of the templates' heights"),
        ("--diameter 3-61", "must end between its start and 20 times that"),
    ],
)
def test_refusals_of_cover(options, message):
    done = saddlery(f"cover dots.png {options}")
    assert done.exit_code in (1, 2)
    assert message in done.stderr


@pytest.mark.parametrize(
    "options",
    [
        *(f"--pixel-size {size}" for size in (tool_limits.PIXEL_SIZE.least, tool_limits.PIXEL_SIZE.most)),
        f"--mu {tool_limits.MU.most}",
        f"--local-threshold {tool_limits.WINDOW.most}",
        f"--foreground-colour {tool_limits.PIXEL_VALUE.most}",
        f"--template key.png --scales {tool_limits.SCALE.least}",
        f"--tol {limits.TOLERANCE.most} --time-limit {limits.SECONDS.most}",
        f"--checkpoint run.h5 --max-iterations {limits.ITERATIONS.most} --keep-every {limits.INTERVAL.most}",
    ],
)
def test_the_ends_of_a_range_work(options):
    assert saddlery(f"cover dots.png {options}").exit_code == 0


CALLS = {
    "diameter": lambda value: tools.find_objects(DOTS, diameter=value),
    "spacing": lambda value: tools.find_objects(DOTS, spacing=value),
    "mu": lambda value: tools.cover(DOTS, [KEY], value),
    "time_limit": lambda value: tools.find_objects(DOTS, time_limit=value),
    "part": lambda value: tools.decompose(DOTS, [value]),
    "turns": lambda value: tools.variants(KEY, value),
    "scales": lambda value: tools.variants(KEY, scales=[value]),
    "window": lambda value: from_local_threshold(DOTS, value),
    "colour": lambda value: from_colour(DOTS, foreground=value),
    "size": lambda value: tools.learn_templates([DOTS], value),
    "nu": lambda value: tools.learn_templates([DOTS], 15, nu=value),
    "seed": lambda value: tools.segment(DOTS, seed=value),
    "dim": lambda value: tools.segment(DOTS, value),
    "p": lambda value: tools.embed(np.ones((9, 9)), p=value),
    "width": lambda value: colour_affinity(DOTS[None], width=value),
    "sigma": lambda value: contour_affinity(DOTS, sigma=value),
    "strength": lambda value: tools.flatten(DOTS, value),
    "max_pixels": lambda value: tools.intrinsic(DOTS, max_pixels=value),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_absurd_argument_is_refused_by_its_name(name):
    for value in math.nan, math.inf, 1e300, -1e300, 10**70:
        with pytest.raises(InputError, match=rf"\b{name}\b"):
            CALLS[name](value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tools.segment(DOTS, 300), "dim must be a whole number from 1 to 64"),
        (lambda: tools.embed(np.ones((400, 400)), 300), "dim must be a whole number from 1 to 256"),
        (lambda: tools.learn_templates([DOTS], 15, turns=360, mirror=True), "from 1 to 400; got 720"),
        (lambda: tools.find_objects(DOTS, [KEY] * 3000), "heights .* got 36000"),
        (lambda: tools.variants(np.ones((1, 50)), scales=[50]), "side times the largest of the scales"),
    ],
)
def test_too_much_work_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_help_and_the_docs_state_the_ranges():
    assert "1 to 360" in " ".join(saddlery("cover --help").stdout.split())
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text("utf-8")
    ranges = [one for module in (limits, tool_limits) for one in vars(module).values() if isinstance(one, Range)]
    assert len(ranges) > 20
    assert [one for one in ranges if f"| {one}" not in page] == []


@pytest.mark.parametrize("noise", [0, 0.05])
def test_an_object_far_above_the_diameter_is_tiled_in_few_iterations(noise):
    mask = disc(120, 128) ^ (np.random.default_rng(0).random((128, 128)) < noise)
    found = tools.find_objects(mask, diameter=12, foreground=mask)
    assert found.result.status == "converged"
    assert found.result.iterations < 700
    assert 1e-2 < found.result.gap <= found.settings["tol"] < found.excess
    assert (found.labels > 0)[disc(120, 128)].mean() > 0.85


def test_a_given_tolerance_holds_for_such_an_object_too():
    assert tools.find_objects(disc(50, 56), diameter=8, tol=5e-3).result.gap <= 5e-3


@pytest.mark.parametrize(
    "f", [DOTS, disc(34, 200) | np.tile(disc(12, 20), (10, 10)), np.ones((1, 60)), np.zeros((60, 60))], ids=range(4)
)
def test_clumps_keep_the_usual_tolerance(f):
    assert tolerance_for(f.astype(float), TemplateBank([disc(15)], f.shape)) is None


def test_a_wide_range_of_diameters_takes_fewer_sizes_and_fewer_rounds():
    posed = pose(np.tile(DOTS, (4, 4)), "rod", (5, 100))
    assert sum(map(len, posed.problem.K.templates)) <= 1.3 * tool_limits.TEMPLATE_ROWS.most
    assert posed.data["settings"]["diameters"] == pytest.approx((5, 100))
    assert (posed.solver.first_round, posed.data["settings"]["tol"]) == (100, 2e-3)


def test_small_templates_do_not_pay_for_the_frames_of_large_ones(monkeypatch):
    frames, scores = {}, seeds._Tiles.scores

    def noted(tiles, template):
        frames[len(template)] = tiles._frame[0]
        return scores(tiles, template)

    monkeypatch.setattr(seeds._Tiles, "scores", noted)
    evidence = np.pad(np.float32([[1]]), 50)
    found = seeds.peaks(evidence, 0, [[np.float32(disc(side))] for side in (1, 201)], 0.5)
    assert frames[1] < 120 < 300 < frames[201]
    assert found.places[found.templates == 0].tolist() == [[50, 50]]


def test_integer_programs_end_once_a_sample_has_gained_nothing(monkeypatch):
    """Each triangle of pixels has a relaxed value of 1.5, and no 0/1 answer below 2."""
    from scipy import sparse

    from saddlery.operators import Matrix

    calls, solve_patch = [], rounding.best_choice
    monkeypatch.setattr(rounding, "best_choice", lambda *patch: calls.append(patch) or solve_patch(*patch))
    pool = rounding.Pool(
        Matrix(sparse.block_diag([sparse.csc_array(1 - np.eye(3))] * 50, "csc")), np.full(150, 9.0), np.ones(150)
    )
    assert rounding.round_pool(pool, np.full(150, 0.5), 75.0)[1] == 100
    assert len(calls) == 10

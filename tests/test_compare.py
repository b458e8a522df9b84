import base64
import csv
import json
import os
import re
import time
from html.parser import HTMLParser
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from saddlery import Comparison, InputError, SaddleProblem, compare, create_problem, solve
from saddlery.cli import main
from saddlery.comparing import grid
from saddlery.comparing.report import profile
from saddlery.functions import L1, Conjugate, SquaredL2
from saddlery.operators import Matrix
from saddlery.solvers import FPD
from saddlery_backends.numpy import NumpyBackend

A = np.random.default_rng(0).normal(size=(8, 12))
LASSO = SaddleProblem(L1(0.5), Matrix(A), Conjugate(SquaredL2(1, np.arange(8))))


def broken(how):
    class Broken(FPD):
        def step(self, lowered, state, limit):
            return how() if state.iteration > 10 else super().step(lowered, state, limit)

    return Broken()


def test_failures_are_rows():
    solvers = {
        "raises": broken(lambda: 1 / 0),
        "dies": broken(lambda: os._exit(7)),
        "hangs": broken(lambda: time.sleep(1000)),
        "unfit": "nesterov",
        "good": "halpern",
    }
    comparison = compare(LASSO, solvers, "numpy", repeats=2, time_limit=1)
    assert [(row["solver"], row["status"], row["iterations"]) for row in comparison.rows] == [
        ("raises", "failed", 25),
        ("dies", "failed", 25),
        ("hangs", "time-limit", 25),
        ("unfit", "refused", 0),
        *[("good", "converged", solve(LASSO, "halpern").iterations)] * 2,
    ]
    for row, cause in zip(
        comparison.rows, ["ZeroDivisionError", "exit code 7", "was ended", "bounded boxes"], strict=False
    ):
        assert cause in row["error"]
    assert {entrant: ratios for entrant, ratios in profile(comparison.standings()).items() if ratios} == {
        ("good", "numpy"): [1]
    }


def test_a_problem_whose_code_fails_is_a_row():
    class Failing(L1):
        def prox(self, xp, x, step):
            raise RuntimeError("not written yet")

    [row] = compare(SaddleProblem(Failing(), LASSO.K, LASSO.h), "fpd").rows
    assert (row["status"], row["error"]) == ("failed", "RuntimeError('not written yet')")


def test_a_backend_cannot_sway_the_certificate():
    class Boastful(NumpyBackend):
        def sums(self, formula, *arguments):
            return [0.0 for _ in super().sums(formula, *arguments)]

    honest, boastful = compare(LASSO, "fpd", ["numpy", Boastful()], repeats=1).rows
    assert solve(LASSO, "fpd", Boastful()).iterations == 0 < boastful["iterations"] == honest["iterations"]
    assert boastful["backend"] == "numpy #2"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.add(data.strip())


def test_files_keep_names_as_text(tmp_path):
    names = "<script>alert(1)</script> é", '=cmd|"x",\n$\\frac{'
    comparison = compare({names[0]: LASSO}, {names[1]: "fpd", "{{ 7 * 7 }}": "nesterov"}, repeats=1, out=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["comparison.csv", "comparison.h5", "comparison.html"]
    page = Page((tmp_path / "comparison.html").read_text("utf-8"))
    assert "script" not in page.tags
    assert {*names, "{{ 7 * 7 }}"} <= page.texts
    assert [address.startswith("data:") for address in page.addresses] == [True] * 5
    assert not re.search(rb"<script|href=\"http", base64.b64decode(page.addresses[1].partition(",")[2]))
    with (tmp_path / "comparison.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["problem"], first["solver"], second["gap"]) == (names[0], f"'{names[1]}", "")
    assert float(first["gap"]) == comparison.rows[0]["gap"]
    assert "numpy" in first["versions"]
    assert "cores" in first["hardware"]
    with h5py.File(tmp_path / "comparison.h5") as file:
        assert file["table/solver"][0].decode() == names[1]
    again = Comparison.read(tmp_path / "comparison.h5")
    assert (again.rows[0], again.histories) == (comparison.rows[0], comparison.histories)


def test_an_interrupted_grid_goes_on(tmp_path, monkeypatch):
    made, entry_of = [], grid.entry_of

    def counted(*given):
        made.append(given[1][1])
        if len(made) == 4:
            raise KeyboardInterrupt
        return entry_of(*given)

    monkeypatch.setattr(grid, "entry_of", counted)
    with pytest.raises(KeyboardInterrupt):
        compare(LASSO, ["fpd", "halpern"], repeats=2, out=tmp_path)
    assert (tmp_path / "comparison.html").exists()
    before = Comparison.read(tmp_path / "comparison.h5").rows
    rows = compare(LASSO, ["fpd", "halpern"], repeats=2, out=tmp_path).rows
    assert rows[:3] == before
    assert ([row["repeat"] for row in rows], made) == ([1, 2, 1, 2], ["fpd", "fpd", *["halpern"] * 3])
    for other in (
        {"problems": SaddleProblem(L1(0.6), LASSO.K, LASSO.h)},
        {"tol": 1e-3},
        {"solvers": [FPD(2), "halpern"]},
    ):
        with pytest.raises(InputError, match="holds runs with other"):
            compare(**{"problems": LASSO, "solvers": ["fpd", "halpern"], "repeats": 2, "out": tmp_path} | other)


def test_the_command_repeats_the_papers_comparison(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    solve(create_problem("figure4", seed=1), checkpoint="other.h5")
    line = "compare other.h5 --sample figure4 --solver fpd,nesterov --repeats 1 --max-iterations 1000 --time-limit 99"
    summary = json.loads(CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False).stdout)
    assert [(row["problem"], row["status"]) for row in summary["rows"]] == [
        (problem, status) for problem in ("figure4", "other.h5") for status in ("converged", "iteration-limit")
    ]
    assert summary["rows"][1]["gap"] > 0.05
    assert Path(summary["html"]).exists()
    assert "nesterov  auto: native  iteration-limit  1000" in CliRunner().invoke(main, line.split()).stdout
    assert "needs no arguments: figure4" in CliRunner().invoke(main, ["compare", "--sample", "covering"]).stderr


@pytest.mark.parametrize(
    "arguments", [([],), ("nothing",), (LASSO, "nothing"), (LASSO, "fpd", "nothing"), ([A],), (LASSO, [FPD])]
)
def test_bad_arguments_are_refused_before_any_run(arguments):
    with pytest.raises(InputError):
        compare(*arguments)

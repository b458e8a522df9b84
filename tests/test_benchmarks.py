"""The benchmarks' bookkeeping. Nothing here depends on a clock."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


def written(measurements):
    from speed.page import page
    from speed.sections import SECTIONS

    return page(SECTIONS, measurements)


def test_the_page_is_what_the_measurements_give():
    measurements = json.loads((ROOT / "benchmarks/speed/measurements.json").read_text("utf-8"))
    assert (ROOT / "docs/performance.md").read_text("utf-8") == written(measurements), "run benchmarks/run.py --page"


def test_the_page_lists_each_miss_and_nothing_else():
    def row(auto, peak, native, **peers):
        cells = {"auto": {"seconds": auto, "peak": peak, "backend": "scipy"}, "numpy": {"seconds": 0.1, "over": True}}
        cells |= {name: {"seconds": seconds, "peak": 0.1} for name, seconds in {"native": native, **peers}.items()}
        return {"input": "an image", "cells": cells, "run": "one"}

    rows = {
        "objects/usual/Python": row(1, 0.1, 0.9, Watershed=1.5),
        "objects/ten times/Python": row(13, 1.1, 10, Watershed=6.5),
        "solvers/mid/Python": row(0.05, 0.1, 1, HiGHS=10, PDLP=21),
        "memory/large/Python": row(50, 2.5, 50),
        "step/ten times/Python": row(0.03, 0.1, 0.03),
    }
    rows["step/ten times/Python"]["cells"] |= {"numpy": {"seconds": 0.09}, "scipy": {"error": "MemoryError"}}
    listed = written({"rows": rows, "runs": {"one": {}}}).partition("miss an aim:\n\n")[2].partition("\n\n")[0]
    assert [line.partition("), ")[2] for line in listed.splitlines()] == [
        "mid: HiGHS takes 200 times as long as Saddlery, where the aim is 400.",
        "an image: the peak is 2.50 GB.",
        "ten times, Python: `auto` took `scipy` and needs 1.30 times as long as `native`.",
        "Python: ten times the input takes 13.0 times the time.",
        "usual: Watershed takes 1.50 times as long as Saddlery, where the aim is 2.",
        "ten times: Watershed is 2.00 times as fast as Saddlery.",
        "ten times, Python: scipy failed (MemoryError).",
        "an image: `native` is 3.0 times as fast as `numpy`.",
    ]


def test_a_race_stops_the_hopeless_and_gives_a_doubtful_auto_more_turns(monkeypatch):
    from speed import cells, runner

    class Scripted(cells.Cell):
        def __init__(self, *laps):
            super().__init__()
            self.laps = iter(laps)

        def _turn(self, limit):
            lap = next(self.laps)
            Scripted.now += min(lap, limit or lap)
            return cells.Timing(min(lap, limit or lap), over=lap > (limit or lap))

    Scripted.now = 0.0
    monkeypatch.setattr(cells, "time", type("Clock", (), {"perf_counter": lambda: Scripted.now}))
    backends = {"auto": Scripted(2, 1.1), "opencl": Scripted(1, 1.5), "scipy": Scripted(3), "numpy": Scripted(50)}
    runner.race(backends, {}, runner.TURNS)
    found = [(cell.timing.seconds, cell.timing.over, cell.turns) for cell in backends.values()]
    assert found == [(1.1, False, 2), (1, False, 2), (3, False, 1), (runner.PATIENCE, True, 1)]


def test_without_a_gpu_the_gpu_command_says_so(monkeypatch, capsys):
    import gpu

    monkeypatch.setattr(gpu, "devices", lambda kind: [])
    monkeypatch.setattr("sys.argv", ["gpu.py"])
    assert gpu.main() == 2
    assert "no GPU" in capsys.readouterr().err

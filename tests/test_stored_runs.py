"""A comparison and a stopped tiled run that version 0.1.0 wrote. They are never made again."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from saddlery import compare, create_problem
from saddlery_problems import cover_tiles

STORED = Path(__file__).parent / "checkpoints"


def test_a_stopped_tiled_run_goes_on(tmp_path, caplog):
    for stored in (STORED / "tiles-v1").iterdir():
        shutil.copyfile(stored, tmp_path / stored.name)
    changed = json.loads((tmp_path / "run.json").read_text())[0][-1]
    os.utime(tmp_path / "mask.tif", ns=(changed, changed))  # git keeps no times
    y, x = np.ogrid[-3:4, -3:4]
    with caplog.at_level("INFO", "saddlery"):
        found = cover_tiles(tmp_path / "mask.tif", [y**2 + x**2 <= 9], 5, tmp_path, tile=100)
    assert "Of the tiles, 2 of 2 are done already." in caplog.text
    assert found.placements.tolist() == [[0, 20, 20], [0, 30, 103], [0, 50, 99], [0, 70, 150]]
    assert (found.status, found.primal) == ("converged", pytest.approx(20))


@pytest.mark.filterwarnings("ignore:some runs in .* are from other hardware or versions")
def test_a_comparison_keeps_its_runs(tmp_path):
    shutil.copyfile(STORED / "comparison-v1.h5", tmp_path / "comparison.h5")
    found = compare(create_problem("figure4"), ["working-set", "halpern"], ["numpy"], tol=1e-2, repeats=1, out=tmp_path)
    rows = [entry.row for entry in found.entries]
    assert [(row["solver"], row["iterations"]) for row in rows] == [("working-set", 41), ("halpern", 400)]
    assert [row["solve_seconds"] for row in rows] == pytest.approx([0.0054, 0.1606], abs=1e-4)  # as stored

"""Files that released versions of learning wrote. They are never made again: every later release must open them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from saddlery import Status, resume
from saddlery_problems import read_dictionary

STORED = Path(__file__).parent / "checkpoints"
Y, X = np.abs(np.mgrid[-4:5, -4:5])
SIGNS = [np.maximum(X, Y) > 2, np.minimum(X, Y) < 2]


def test_a_dictionary_opens():
    found = read_dictionary(STORED / "dictionary-v1.h5")
    np.testing.assert_array_equal(found.templates, SIGNS)
    assert (found.counts, found.turns, list(found.scales), found.mu) == ([7, 6], 2, [1], 4.6)
    assert (found.mirror, found.outlined, found.diameter) == (False, False, None)


@pytest.mark.parametrize("name", ["learning-v1.h5", "learning-command-v1.h5"])
def test_a_stopped_run_goes_on(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = result = resume(shutil.copy(STORED / name, name), max_iterations=99)
    if "command" in name:
        found = read_dictionary("saddlery-out/signs.png.templates.h5")
    else:
        result = found.result
    np.testing.assert_array_equal(found.templates, SIGNS)
    assert (found.counts, result.status, result.energy) == ([7, 6], Status.FINISHED, pytest.approx(110.3))

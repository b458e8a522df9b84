import array_api_strict
import numpy as np
import pytest

from saddlery import BackendUnavailableError, InputError, create_backend, create_problem, resume, solve
from saddlery.operators import WindowDifferences
from saddlery.testing import check_backend, check_endings, check_operator
from saddlery_array_api import plugin
from saddlery_array_api.backend import ArrayApiBackend


@pytest.mark.parametrize("name", ["array-api:strict", "array-api:strict:device1"])
def test_conformance(name):
    """Arrays on device1 cannot become NumPy's by accident, just as a GPU's cannot."""
    check_backend(name)


def test_endings_are_true_in_any_units():
    check_endings("halpern", "array-api:strict:device1", examples=10)


def test_window_differences():
    check_operator(WindowDifferences((3, 4, 6), [(0, 1), (2, -3), (7, 0)]), "array-api:strict:device1", examples=1)


def test_a_run_moves_to_another_backend(tmp_path):
    problem = create_problem("figure4")
    rough = solve(problem, backend=ArrayApiBackend(array_api_strict), tol=0.1, checkpoint=tmp_path / "run.h5")
    fine = resume(tmp_path / "run.h5", backend="numpy", tol=1e-6)
    assert rough.backend.startswith("array-api")
    assert np.count_nonzero(fine.x > 0.5) == 5


def test_refusals(monkeypatch):
    with pytest.raises(InputError, match="the libraries are cupy"):
        create_backend("array-api:os")
    with pytest.raises(InputError, match="no device matches 'abacus'"):
        create_backend("array-api:strict:abacus")
    monkeypatch.setitem(plugin.MODULES, "cupy", "not_installed")
    with pytest.raises(BackendUnavailableError, match="not_installed"):
        create_backend("array-api:cupy")

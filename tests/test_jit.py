"""Numba's loops run wherever they are installed, and start warm wherever a cache can be written."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

LOOP = """
from saddlery.jit import jit

@jit()
def twice(x):
    return 2 * x
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """From a module with no room for a cache beside it or at home. Files block the way, even for root."""
    (tmp_path / "loop.py").write_text(LOOP)
    (blocked := tmp_path / "__pycache__").touch()
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.delenv("SADDLERY_CACHE")
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)

    def load():
        twice = import_module("loop").twice
        answer = twice(4), twice.stats.cache_hits.total()
        del sys.modules["loop"]
        return answer

    return load


def test_a_loop_runs_with_nowhere_to_cache(load):
    assert [load(), load()] == [(8, 0), (8, 0)]


def test_a_loop_starts_warm_from_the_users_cache(load, tmp_path, monkeypatch):
    monkeypatch.setenv("SADDLERY_CACHE", str(tmp_path / "cache"))
    assert [load(), load()] == [(8, 0), (8, 1)]


def test_no_module_asks_numba_for_a_cache_itself():
    root = Path(__file__).parents[1]
    sources = [path for part in ("framework", "backends", "problems") for path in (root / part).rglob("*.py")]
    assert [path.name for path in sources if b"cache=True" in path.read_bytes()] == ["jit.py"]

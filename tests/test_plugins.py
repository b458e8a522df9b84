"""A plugin that is found as an installed one is, through a distribution's entry points."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PLUGIN = """
import click
from saddlery import BackendEntry, create_problem, hookimpl, solve
from saddlery.solvers import FPD
from saddlery_backends.numpy import NumpyBackend

class Tilted(FPD):
    name = "tilted"

class Mine(NumpyBackend):
    name = "mine"

class Touchy(FPD):
    def objection(self, problem):
        raise KeyError("oops")

def unplugged(device):
    raise OSError("the cable is out")

@hookimpl
def saddlery_solvers():
    return {"tilted": Tilted(step_ratio=0.1), "fpd": None, "touchy": Touchy(), "a class": FPD}

@hookimpl
def saddlery_backends():
    return {"mine": BackendEntry(lambda device: Mine()), "remote": BackendEntry(unplugged, lambda *_: 9)}

def saddlery_functions():
    return {}

@hookimpl
def saddlery_problems():
    return {"other": lambda: create_problem("figure4", seed=3)}

@hookimpl
def saddlery_commands():
    def run():
        for solver, backend in ("tilted", "mine"), ("fpd", "mine"), ("auto", "auto"):
            result = solve(create_problem("other"), solver, backend, tol=0.1)
            click.echo(f"{result.solver} {result.backend} {result.status}")

    return {"run": click.Command("run", callback=run)}
"""


FAULTS = [
    "a_broken was skipped: RuntimeError('no licence')",
    "a_typo was skipped",
    "a_quitter was skipped",
    "saddlery_functions that lacks the decorator",
    "offers solver 'fpd', which is taken by saddlery",
    "offers solver 'a class', which is not a named Solver",
]


@pytest.fixture
def saddlery(tmp_path):
    (tmp_path / "outsider.py").write_text(PLUGIN)
    (tmp_path / "a_broken.py").write_text("raise RuntimeError('no licence')")
    (tmp_path / "a_quitter.py").write_text("raise SystemExit(1)")
    (tmp_path / "a_typo.py").write_text("import saddlery\n@saddlery.hookimpl\ndef saddlery_solver(): pass")
    (info := tmp_path / "outsider-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: outsider\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[saddlery]\na = a_broken\nb = a_typo\nc = a_quitter\nsolvers = outsider\n")
    settings = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "capture_output": True, "text": True, "check": True}
    return lambda *arguments: subprocess.run([sys.executable, "-m", "saddlery", *arguments], **settings)


def test_an_outsider_adds_all_four_kinds_and_broken_plugins_stop_nothing(saddlery):
    done = saddlery("run")
    assert done.stdout.splitlines() == ["tilted mine converged", "fpd mine converged", "working-set scipy converged"]
    for report in *FAULTS, "solver 'touchy' left out", "backend 'remote' left out":
        assert report in done.stderr


def test_the_listing_names_origins_devices_and_faults(saddlery):
    text = saddlery("plugins").stdout
    for line in *FAULTS, "outsider 1", "remote: unavailable: the cable is out", "opencl:0  ":
        assert line in text
    listed = {entry["distribution"]: entry for entry in json.loads(saddlery("plugins", "--json").stdout)}
    assert (listed["outsider"]["solvers"], listed["saddlery"]["faults"]) == (["tilted", "touchy"], [])


def test_the_shipped_plugins_use_only_public_modules():
    root = Path(__file__).parents[1]
    [sentence] = re.findall(r"The public modules are .*?\n\n", (root / "docs/plugins.md").read_text("utf-8"), re.DOTALL)
    nodes = [node for file in root.glob("plugins/*/src/*/*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    ours = {name for name in modules if name.split(".")[0] in ("saddlery", "saddlery_backends", "saddlery_problems")}
    assert {"saddlery"} < ours <= set(re.findall("`(.*?)`", sentence))

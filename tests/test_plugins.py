"""A plugin that is found as an installed one is, through a distribution's entry points."""

import os
import subprocess
import sys

PLUGIN = """
import click
from saddlery import BackendEntry, create_problem, hookimpl, solve
from saddlery.solvers import FPD
from saddlery_backends.numpy import NumpyBackend

class Tilted(FPD):
    name = "tilted"

class Mine(NumpyBackend):
    name = "mine"

@hookimpl
def saddlery_solvers():
    return {"tilted": Tilted(step_ratio=0.1), "fpd": None}

@hookimpl
def saddlery_backends():
    return {"mine": BackendEntry(lambda device: Mine())}

@hookimpl
def saddlery_problems():
    return {"other": lambda: create_problem("figure4", seed=3)}

@hookimpl
def saddlery_commands():
    def run():
        for solver in "tilted", "fpd":
            result = solve(create_problem("other"), solver, "mine", tol=0.1)
            click.echo(f"{result.solver} {result.backend} {result.status}")

    return {"run": click.Command("run", callback=run)}
"""


def test_an_outsider_adds_all_four_kinds_and_broken_plugins_stop_nothing(tmp_path):
    (tmp_path / "outsider.py").write_text(PLUGIN)
    (tmp_path / "a_broken.py").write_text("raise RuntimeError('no licence')")
    (tmp_path / "a_typo.py").write_text("import saddlery\n@saddlery.hookimpl\ndef saddlery_solver(): pass")
    (info := tmp_path / "outsider-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: outsider\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[saddlery]\na = a_broken\nb = a_typo\nsolvers = outsider\n")
    done = subprocess.run(
        [sys.executable, "-m", "saddlery", "run"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.splitlines() == ["tilted mine converged", "fpd mine converged"]
    for report in "a_broken was skipped", "a_typo was skipped", "offers solver 'fpd', which is taken":
        assert report in done.stderr

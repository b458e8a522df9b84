"""What the author of a command is told about a mistake, before the solve."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from saddlery import create_problem, registry
from saddlery.cli import Job, main, solving_command
from test_checkpoints import own_problem


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(job, *options):
        command = solving_command("mine", lambda problem, result, outputs, note="": None)(lambda: job)
        monkeypatch.setitem(
            registry.offers("command"), "alias", registry.offers("command")["cover"]._replace(value=command)
        )
        return CliRunner().invoke(main, ["alias", *options], catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (create_problem("figure4"), "must be a Job"),
        (Job(create_problem("figure4"), "../up"), "not a plain file name"),
        (Job(create_problem("figure4"), "a", {"other": 1}), "unexpected keyword argument 'other'"),
        (Job(create_problem("figure4"), "a", {"note": Path()}), "'note' is a "),
    ],
)
def test_mistakes_are_named(run, job, cause):
    assert cause in run(job, "--checkpoint", "run.h5").stderr


@pytest.mark.filterwarnings("always")
def test_a_run_that_the_command_line_could_not_resume_warns(run):
    done = run(Job(own_problem(), "a"), "--checkpoint", "run.h5")
    assert (done.exit_code, "no plugin offers Ridge, Custom" in done.stderr) == (0, True)

"""Follows each tutorial: writes its files, installs them with pip, and runs its commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"


@pytest.mark.parametrize("name", ["problem", "solver", "backend"])
def test_the_commands_print_what_the_tutorial_shows(name, tmp_path):
    text, folder, site = (TUTORIALS / f"{name}.md").read_text("utf-8"), tmp_path / "plugin", str(tmp_path / "site")
    folder.mkdir()
    for file, content in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', text, re.DOTALL):
        (folder / file).write_text(content, "utf-8")
    # pip installs into a scratch folder, and builds with the hatchling that is here already.
    pip = {"PIP_TARGET": site, "PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | pip | {"PYTHONPATH": site, "PATH": path}
    [session] = re.findall(r"```console\n(.*?)```", text, re.DOTALL)
    for command, *expected in map(str.splitlines, session.split("$ ")[1:]):
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert all(line in done.stdout for line in expected), done.stdout

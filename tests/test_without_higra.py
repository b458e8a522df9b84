"""On Arm Linux higra has no wheel, and is not installed."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

SCRIPT = "import sys; sys.modules['higra'] = None; from saddlery.cli import main; main()"


def saddlery(*arguments):
    return subprocess.run([sys.executable, "-c", SCRIPT, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(("machine", "is_needed"), [("x86_64", 1), ("AMD64", 1), ("arm64", 1), ("aarch64", 0)])
def test_it_is_required_only_where_it_has_a_wheel(machine, is_needed):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [higra] = (Requirement(line) for line in project["dependencies"] if line.startswith("higra"))
    assert higra.marker.evaluate({"platform_machine": machine}) == is_needed


def test_only_contours_need_it(tmp_path):
    assert saddlery("segment", "--sample", "coins", "--out", tmp_path).returncode == 0
    refused = saddlery("contours", "--sample", "coins", "--out", tmp_path)
    assert (refused.returncode, refused.stderr.startswith("Error: contours need the package higra")) == (1, True)

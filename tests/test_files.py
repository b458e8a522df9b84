"""Files that the user names, and folders with other rights or fewer abilities than usual."""

import errno
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from saddlery import InputError, archive, compare, create_problem, files, read_checkpoint, solve
from saddlery.cli import main
from saddlery.commands.outputs import staged
from test_command import in_scratch_folder  # noqa: F401

RUN = Path(__file__).parent / "checkpoints/v1-fpd.h5"


def plot(name):
    return CliRunner().invoke(main, ["inspect", str(RUN), "--plot", name], catch_exceptions=False)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.PDF", b"%PDF")])
def test_a_plot_replaces_only_an_earlier_plot(name, start):
    assert [plot(name).exit_code for _ in range(2)] == [0, 0]
    assert Path(name).read_bytes().startswith(start)
    Image.new("L", (9, 9)).save(name, "png")
    theirs, done = Path(name).read_bytes(), plot(name)
    assert (done.exit_code, f"{name} exists and is not a plot" in done.stderr) == (1, True)
    assert [path.read_bytes() for path in Path().iterdir()] == [theirs]


@pytest.mark.parametrize("name", ["comparison.csv", "comparison.html"])
def test_a_comparison_replaces_no_other_file_of_its_name(name):
    Path(name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} exists and is not from a comparison"):
        compare("figure4", "fpd", out=".")
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_an_input_is_spared_without_a_source_too():
    Path("a.png").write_text("mine")
    with staged("a", Path(), inputs=["a.png"]) as outputs:
        outputs.path("image", ".png").write_text("new")
    assert (Path("a.png").read_text(), outputs.files["image"].read_text()) == ("mine", "new")


def test_outputs_are_staged_with_the_rights_of_any_new_folder():
    """On Windows a file keeps the rights that it got from the folder where it was made."""
    with staged("a", Path("out")) as outputs:
        (draft := outputs.path("table", ".csv")).touch()
        assert draft.parent.stat().st_mode == Path("out").stat().st_mode


def refusing_syncs(monkeypatch, code, is_refused):
    def fsync(descriptor):
        if is_refused(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("is_refused", [stat.S_ISDIR, bool], ids=["folders", "everything"])
def test_a_share_that_cannot_sync_takes_checkpoints(monkeypatch, is_refused):
    refusing_syncs(monkeypatch, errno.EINVAL, is_refused)
    result = solve(create_problem("figure4"), checkpoint="run.h5")
    assert read_checkpoint("run.h5").history == result.history
    with files.replacing(Path("large.h5")) as file:
        archive.write(file, kind := archive.Format("saddlery test", 1), {"x": np.ones(2**20)})
    with archive.opened(Path("large.h5"), kind) as tree:
        assert tree["x"].load().sum() == 2**20


def test_a_sync_that_loses_data_is_still_an_error(monkeypatch):
    refusing_syncs(monkeypatch, errno.EIO, stat.S_ISREG)
    Path("a").write_text("old")
    with pytest.raises(OSError, match="Input/output"), files.replacing(Path("a")) as file:
        file.write(b"new")
    assert Path("a").read_text() == "old"

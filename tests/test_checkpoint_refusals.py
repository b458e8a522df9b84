"""Files that are not whole, not ours or not safe."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from saddlery import InputError, SaddleProblem, read_checkpoint, resume, solve
from saddlery.cli import main
from saddlery.functions import L1, Conjugate, SquaredL2
from saddlery.operators import Matrix


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path, A = tmp_path_factory.mktemp("good") / "run.h5", np.random.default_rng(0).normal(size=(6, 9))
    result = solve(SaddleProblem(L1(0.2), Matrix(A), Conjugate(SquaredL2(1, A[:, 0]))), "fpd", checkpoint=path)
    return path.read_bytes(), result


@pytest.fixture
def path(good, tmp_path):
    (tmp_path / "run.h5").write_bytes(good[0])
    return tmp_path / "run.h5"


def assert_refused(path, cause):
    before = path.read_bytes()
    for command in "inspect", "resume":
        done = CliRunner().invoke(main, [command, str(path)], catch_exceptions=False)
        assert (done.exit_code, cause in done.stderr) == (1, True), done.output
    assert path.read_bytes() == before


def replaced(file, **settings):
    del file["state/v"]
    file.create_dataset("state/v", **{"shape": (6,), "dtype": "f8"} | settings)


def virtual(file):
    layout = h5py.VirtualLayout((6,), "f8")
    layout[:] = h5py.VirtualSource("other.h5", "v", (6,))
    file.create_virtual_dataset("more", layout)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.attrs.modify("version", 2), "format version 2"),
        (lambda file: file.attrs.pop("format"), "an HDF5 file, not a saddlery checkpoint"),
        (lambda file: file["state/v"].write_direct(np.ones(6)), "fails its checksum"),
        (lambda file: file["history/gap"].write_direct(np.zeros(1), dest_sel=np.s_[:1]), "/history/gap fails"),
        (lambda file: file.attrs.modify("manifest_crc32", 1), "/manifest fails its checksum"),
        (lambda file: file.pop("manifest"), "/manifest is missing"),
        (lambda file: file.pop("state"), "is not as the manifest lists it"),
        (lambda file: replaced(file, dtype="f4"), "/state/v is not as the manifest lists it"),
        (lambda file: replaced(file, compression="gzip"), "not a plain array"),
        (lambda file: replaced(file, shape=(2**40, 2**20), chunks=(1, 1)), "absurd size"),
        (lambda file: replaced(file, external=[("other.bin", 0, 48)]), "points at other files"),
        (lambda file: file.update({"state/more": h5py.ExternalLink("other.h5", "/")}), "points at other files"),
        (lambda file: file.update({"more": h5py.SoftLink("/state")}), "is a link"),
        (virtual, "points at other files"),
    ],
)
def test_altered_files(path, change, cause):
    with h5py.File(path, "r+") as file:
        change(file)
    assert_refused(path, cause)


@pytest.mark.parametrize("share", [0.001, 0.3, 0.9999])
def test_truncated_files(path, good, share):
    path.write_bytes(good[0][: int(share * len(good[0]))])
    assert_refused(path, "truncated")


@pytest.mark.parametrize("command", ["inspect", "resume", "compare", "cover --sample coins --templates"])
def test_a_truncated_file_ends_the_process_without_a_crash(path, good, command):
    path.write_bytes(good[0][:3000])
    line = [sys.executable, "-m", "saddlery", *command.split(), path]
    done = subprocess.run(line, cwd=path.parent, capture_output=True, text=True)
    assert (done.returncode, "truncated" in done.stderr) == (1, True)


def test_a_file_that_is_still_open_ends_the_process_without_a_crash(path):
    code = f"""
import gc, pathlib
from saddlery import archive
from saddlery.checkpoints.saving import FORMAT
cycle = [archive.opened(pathlib.Path({str(path)!r}), FORMAT)]
cycle += [cycle[0].__enter__(), cycle]
gc.freeze()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_file_that_another_program_is_writing(path):
    with h5py.File(path, "r+"):
        done = subprocess.run([sys.executable, "-m", "saddlery", "inspect", path], capture_output=True, text=True)
    assert "open for writing in another program" in done.stderr


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n"])
def test_foreign_files(path, content):
    path.write_bytes(content)
    assert_refused(path, "not an HDF5 file")


def test_a_flipped_bit_is_refused_or_harmless(path, good):
    refused, expected = 0, read_checkpoint(path).history
    for place in np.random.default_rng(0).choice(len(good[0]), 200):
        damaged = bytearray(good[0])
        damaged[place] ^= 4
        path.write_bytes(damaged)
        try:
            assert read_checkpoint(path).history == expected
        except InputError:
            refused += 1
    assert refused > 100


def forge(path, change):
    """Alters the manifest and mends its checksum."""
    with h5py.File(path, "r+") as file:
        manifest = json.loads(file.pop("manifest")[()])
        change(manifest)
        file["manifest"] = np.bytes_(text := json.dumps(manifest).encode())
        file.attrs["manifest_crc32"] = zlib.crc32(text)


HUGE = {"operator": "GridDifferences", "plugin": "saddlery", "arguments": {"shape": [10**6, 10**6]}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda m: m["solver"].update(solver="magic", plugin="saddlery-magic"),
            "plugin saddlery-magic, which is missing",
        ),
        (lambda m: m["problem"]["g"].update(function="os.system", plugin="other"), "plugin other, which is missing"),
        (lambda m: m["backend"].update(request="tpu", plugin="cloud", automatic=False), "plugin cloud.*name another"),
        (lambda m: m.update(sequel={"kind": "command", "name": "paint", "plugin": "art"}), "plugin art"),
        (lambda m: m["problem"].update(K=HUGE, h=m["problem"]["g"]), "too large"),
        (lambda m: m["state"].update(v=m["state"]["x"]), "state does not fit"),
        (lambda m: m["state"].pop("tau_p"), "does not hold a state that fpd can go on from"),
        (lambda m: m.pop("options"), "not a valid saddlery checkpoint"),
    ],
)
def test_files_that_cannot_be_resumed_here(path, change, cause):
    forge(path, change)
    with pytest.raises(InputError, match=cause):
        resume(path)


def test_stored_bounds_are_not_taken_on_trust(path, good):
    forge(path, lambda manifest: manifest["problem"]["g"]["arguments"].update(weight=0.5))
    result = resume(path)
    assert result.iterations > good[1].iterations
    assert result.primal == pytest.approx(solve(read_checkpoint(path).problem()).primal, rel=2e-4)


def test_a_missing_file_leaves_nothing_behind(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        resume(tmp_path / "folder" / "run.h5")
    assert not list(Path(tmp_path).iterdir())

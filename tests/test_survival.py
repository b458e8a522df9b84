"""Kills, signals and a full disk, on real processes and files."""

import resource
import signal
import warnings

import pytest

import kills
from saddlery import InputError, Status, create_problem, read_checkpoint, resume, solve
from saddlery.checkpoints import saving

pytestmark = pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")


@pytest.mark.parametrize("case", ["working-set-scipy", "halpern-native", "halpern-opencl"])
def test_kills_lose_nothing(case, tmp_path):
    assert kills.kill_repeatedly(case, 2, tmp_path)[0] == 2


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_signals_save_and_stop(number, code, tmp_path):
    process = kills.started("nesterov-scipy", tmp_path / "run.h5")
    process.send_signal(number)
    assert process.wait() == code
    assert read_checkpoint(tmp_path / "run.h5").status == Status.INTERRUPTED
    kills.assert_as_unbroken(resume(tmp_path / "run.h5"), kills.run("nesterov-scipy"))


def test_ctrl_c_waits_for_a_save_and_the_handlers_come_back(tmp_path, monkeypatch):
    write = saving.archive.write
    monkeypatch.setattr(saving.archive, "write", lambda *given: signal.raise_signal(signal.SIGINT) or write(*given))
    result = solve(create_problem("figure4"), checkpoint=tmp_path / "run.h5")
    assert result.status == read_checkpoint(tmp_path / "run.h5").status == Status.INTERRUPTED
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@pytest.fixture
def limit_files():
    """Makes writes beyond a size fail, as they do on a full disk."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # as Python has it, until an OpenCL driver's LLVM takes it over
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [1, 3000, 100_000])
def test_a_full_disk_costs_neither_the_last_save_nor_the_result(tmp_path, limit_files, size):
    problem, path = create_problem("figure4"), tmp_path / "run.h5"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = solve(
            problem, checkpoint=path, checkpoint_every=0, callback=lambda r: r.iteration and limit_files(size)
        )
        with pytest.raises(InputError, match=r"cannot save the checkpoint.*File too large"):
            solve(problem, checkpoint=tmp_path / "new.h5")
    limit_files(resource.RLIM_INFINITY)
    assert {warning.category for warning in caught} == {UserWarning}
    assert "was not saved" in str(caught[0].message)
    assert list(tmp_path.iterdir()) == [path]
    assert read_checkpoint(path).history == result.history[:2]
    kills.assert_as_unbroken(resume(path), result)

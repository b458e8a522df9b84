"""A folder's summary, its images' tables and its joint table agree, whatever happens during a run or between two."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from saddlery.commands import outputs
from saddlery_problems.objects.jobs import Cover
from test_command import in_scratch_folder, saddlery  # noqa: F401
from test_command_files import disks, rows, run, save

ALL, NONE = "in --out o", "in --out o --mu 5000"
"""With these options, a.png, b.png and c.png have 1, 2 and 3 objects, or none."""
TABLE = Path("o/a.png.objects.csv")


@pytest.fixture(autouse=True)
def _images(in_scratch_folder):  # noqa: F811
    for count, name in enumerate("abc", 1):
        save(f"in/{name}.png", disks(count))


@contextmanager
def before_jobs(**actions):
    """Yields the stems of the images that are begun. Before one of them, it calls or raises that stem's action."""
    plain, begun = Cover.job, []

    def job(self, image, *more):
        begun.append(image.stem)
        if isinstance(action := actions.pop(image.stem, lambda: None), type):
            raise action
        action()
        return plain(self, image, *more)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cover, "job", job)
        yield begun


def broken(line, error=KeyboardInterrupt, at="c"):
    with before_jobs(**{at: error}):
        return run(line, 130 if error is KeyboardInterrupt else 1)


def counts(facts):
    """Each image's number of objects, on which the summary and all tables must agree."""
    own = [{"file": one["file"]} | row for one in facts["runs"] for row in rows(one)]
    assert rows(facts) == own
    assert facts["count"] == len(own)
    assert [one["count"] for one in facts["runs"]] == [len(rows(one)) for one in facts["runs"]]
    return [one["count"] for one in facts["runs"]]


def visible():
    return {path.name: path.read_bytes() for path in Path("o").glob("[!.]*")}


def assert_tidy():
    assert len(visible()) == 3 * 5 + 1
    assert {path.name for path in Path("o").glob(".*") if path.suffix != ".source"} == {".joint.json"}


CHANGES = {
    "replaced": lambda: run("in/a.png --out o --mu 5000"),
    "edited": lambda: TABLE.write_bytes(TABLE.read_bytes().replace(b"disk", b"dust")),
    "deleted": TABLE.unlink,
    "another file": lambda: Path("o/a.png.labels.tif").write_bytes(b""),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_kept_record_counts_only_with_the_files_that_it_wrote(change):
    assert counts(broken(ALL)) == [1, 2]
    CHANGES[change]()
    with before_jobs() as begun:
        assert counts(run(ALL)) == [1, 2, 3]
    assert begun == ["a", "c"]
    assert_tidy()


@pytest.mark.parametrize("change", ["edited", "deleted"])
def test_results_that_change_during_the_run_are_made_again(change):
    with before_jobs(c=CHANGES[change]) as begun:
        assert counts(run(ALL)) == [1, 2, 3]
    assert begun == ["a", "b", "c", "a"]


def test_a_torn_record_costs_one_image():
    broken(ALL)
    next(Path("o").glob(".batch-*/*-0.json")).write_text('{"status": 0, "sum')
    with before_jobs() as begun:
        assert counts(run(ALL)) == [1, 2, 3]
    assert begun == ["a", "c"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize(("line", "expected"), [(ALL, [1, 2, 3]), (NONE, [0, 0, 0])])
def test_a_repeat_replaces_nothing_until_it_is_whole(error, line, expected):
    run(ALL)
    whole = visible()
    assert counts(broken(line, error)) == expected[:2]
    assert visible() == whole
    with before_jobs() as begun:
        facts = run(line)
    assert (counts(facts), begun, Path(facts["table"])) == (expected, ["c"], Path("o/joint.csv"))
    assert_tidy()


def test_a_repeat_that_is_held_back_says_why_and_how_to_go_on():
    run(ALL)
    Path("in/c.png").write_text("no picture")
    done = saddlery(*NONE.split())
    assert f"lacks 1 of the files in {Path('o/joint.csv')}" in done.stderr
    assert str(TABLE) not in done.stdout
    Path("o/joint.csv").unlink()
    assert counts(run(NONE, 1)) == [0, 0]
    assert rows({"table": TABLE}) == rows({"table": "o/joint.csv"}) == []


def test_an_image_that_always_fails_or_has_gone_holds_nothing_back():
    Path("in/d.png").write_text("no picture")
    run(ALL, 1)
    Path("in/c.png").unlink()
    facts = run(NONE, 1)
    assert (counts(facts), Path(facts["table"])) == ([0, 0], Path("o/joint.csv"))


def test_a_partial_table_grows_from_stop_to_stop():
    for at, expected in ("b", [1]), ("c", [1, 2]):
        facts = broken(ALL, at=at)
        assert (counts(facts), Path(facts["table"])) == (expected, Path("o/joint.csv"))


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
def test_an_interrupted_solve_of_the_last_image_replaces_nothing(monkeypatch):
    from saddlery.solvers import Halpern

    run(ALL)
    whole = visible()
    with before_jobs(c=lambda: monkeypatch.setattr(Halpern, "step", lambda *_: signal.raise_signal(signal.SIGINT))):
        assert run(f"{ALL} --solver halpern --tol 0.001", 130)["runs"][2]["status"] == "interrupted"
    assert visible() == whole


def test_replacing_one_image_names_the_table_that_it_outdates(caplog):
    run(ALL)
    run("in/a.png --out o")
    assert not caplog.text
    run("in/a.png --out o --mu 5000")
    assert f"{Path('o/joint.csv')} was made before {TABLE} changed" in caplog.text


def test_copies_of_one_image_keep_their_own_files():
    save("more/a.png", disks(1))
    for _ in range(2):
        tables = [Path(one["table"]).name for one in run("in/a.png more --out o")["runs"]]
        assert tables == ["a.png.objects.csv", "a.png-2.objects.csv"]


def test_ctrl_c_waits_until_all_of_an_images_files_have_moved(monkeypatch):
    plain = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: signal.raise_signal(signal.SIGINT) or plain(*paths))
    with pytest.raises(KeyboardInterrupt), outputs.staged("a", Path("o")) as drafts:
        [drafts.path(suffix, suffix).touch() for suffix in (".csv", ".png")]
    assert set(visible()) == {"a.csv", "a.png"}


PAUSING = """
import sys
from saddlery.cli import main
from saddlery_problems.objects.jobs import Cover
plain = Cover.job
def job(self, image, *more):
    if image.stem == "c":
        print("paused", file=sys.stderr, flush=True)
        sys.stdin.read()
    return plain(self, image, *more)
Cover.job = job
main()
"""


@contextmanager
def started(line, says="paused"):
    """A process that waits before c.png until its input is closed. It is handed over once it `says` something."""
    command, pipes = [sys.executable, "-c", PAUSING, "cover", *line.split(), "--json"], ("stdin", "stdout", "stderr")
    with subprocess.Popen(command, text=True, **dict.fromkeys(pipes, subprocess.PIPE)) as process:
        try:
            assert says in process.stderr.readline()
            yield process
        finally:
            process.kill()


def ended(process):
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return json.loads(printed)


@pytest.mark.parametrize(("line", "expected"), [(ALL, [1, 2, 3]), (NONE, [0, 0, 0])])
def test_two_runs_of_one_folder_take_turns(line, expected):
    with started(ALL) as first, started(line, "Waiting for another run") as second:
        assert counts(ended(first)) == [1, 2, 3]
        assert counts(ended(second)) == expected
    assert_tidy()


def test_a_run_of_other_paths_need_not_wait_and_spoils_nothing():
    with started(ALL) as first:
        assert counts(run("in/a.png in/b.png --out o --mu 5000")) == [0, 0]
        assert counts(ended(first)) == [1, 2, 3]


def test_a_killed_repeat_leaves_the_earlier_results_and_goes_on():
    run(ALL)
    whole = visible()
    with started(NONE) as process:
        process.kill()
    assert visible() == whole
    with before_jobs() as begun:
        assert counts(run(NONE)) == [0, 0, 0]
    assert begun == ["c"]
    assert_tidy()

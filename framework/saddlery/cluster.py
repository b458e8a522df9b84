"""Runs independent tasks one by one, on a local Dask cluster, or on one that is running already."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from saddlery.errors import InputError
from saddlery.limits import WORKERS
from saddlery.threads import SETTING, sharing, thread_count


def _attempted[T](task: Callable[[], T]) -> T | Exception:
    try:
        return task()
    except Exception as error:
        return error


def _on_worker[T](task: Callable[[], T], folder: Path) -> T | Exception:
    from distributed import get_worker

    os.chdir(folder)  # so that a relative path means what it does to the user
    multiprocessing.current_process().daemon = False  # a comparison starts a process for each entrant
    with sharing(max(thread_count() // get_worker().state.nthreads, 1)):
        return _attempted(task)


class Crew:
    """`client` is a `dask.distributed.Client`, or None to work in this process."""

    def __init__(self, client: Any = None) -> None:
        self.client = client

    def outcomes[T](self, tasks: Sequence[Callable[[], T]]) -> Generator[tuple[int, T | Exception], None, None]:
        """Each task's place and its result or exception, as they finish. Dask repeats a dead worker's tasks."""
        if self.client is None:
            yield from enumerate(map(_attempted, tasks))
            return
        from distributed import as_completed

        futures = self.client.map(_on_worker, tasks, folder=Path.cwd(), pure=False)
        places = {future.key: place for place, future in enumerate(futures)}
        try:
            for future in as_completed(futures, loop=self.client.loop):
                yield places[future.key], _attempted(future.result)
                future.release()
        finally:
            self.client.cancel(futures)


@contextmanager
def _keeping_environment() -> Iterator[None]:
    """Dask passes OMP_NUM_THREADS and more to its workers by setting them in this process, at each start of one."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def crew(workers: int | None = None, scheduler: Any = None) -> Iterator[Crew]:
    """`scheduler` is an address or a `Client`. `workers` starts that many processes on loopback."""
    if workers is not None and scheduler is not None:
        raise InputError("give either a number of workers or a scheduler, not both")
    if workers is None and not isinstance(scheduler, str):
        yield Crew(scheduler)
        return
    try:
        from distributed import Client, LocalCluster
    except ImportError as error:
        raise InputError('workers need Dask, which is an extra: pip install ".[cluster]" in a clone') from error
    with ExitStack() as stack:
        if workers is not None:
            WORKERS.require(workers, "workers")
            share = max(thread_count() // workers, 1)
            stack.enter_context(_keeping_environment())
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                env={SETTING: str(share)},
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",  # the scheduler serves HTTP even without its dashboard
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.ERROR,
                preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],  # Ctrl-C is the caller's
            )
            scheduler = stack.enter_context(local)
        try:
            client = stack.enter_context(Client(scheduler, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
        if not client.nthreads():
            logging.getLogger("saddlery").warning("Waiting for a worker to join %s.", scheduler)
        yield Crew(client)

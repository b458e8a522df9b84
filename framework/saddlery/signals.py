"""Ctrl-C and SIGTERM during a run that has a checkpoint. Both stop it, and neither breaks into a save."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

_DEFAULTS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Signals:
    """Takes over the signals that still have their default handlers. They wait, except inside `interruptible`.

    SIGTERM asks the whole process to end, so leaving the context then raises `SystemExit`.
    """

    def __init__(self) -> None:
        self._received: set[int] = set()
        self._may_raise = False

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        self._taken = [number for number in _DEFAULTS if is_main and signal.getsignal(number) is _DEFAULTS[number]]
        for number in self._taken:
            signal.signal(number, self._receive)
        return self

    def __exit__(self, *details: object) -> None:
        for number in self._taken:
            signal.signal(number, _DEFAULTS[number])
        if signal.SIGTERM in self._received:
            raise SystemExit(128 + signal.SIGTERM)

    def _receive(self, number: int, frame: object) -> None:
        self._received.add(number)
        self._raise_if_due()

    def _raise_if_due(self) -> None:
        if self._received and self._may_raise:
            self._may_raise = False
            raise KeyboardInterrupt

    def raise_if_received(self) -> None:
        if self._received:
            raise KeyboardInterrupt

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Inside, a signal raises `KeyboardInterrupt`. So does one that was waiting."""
        try:
            self._may_raise = True
            self._raise_if_due()
            yield
        finally:
            self._may_raise = False

"""The error for a format whose library is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from saddlery import InputError


@contextmanager
def from_extra(extra: str, purpose: str) -> Iterator[None]:
    """An import that fails inside this names the extra that brings the library."""
    try:
        yield
    except ImportError as error:
        advice = f'in Saddlery\'s folder, run pip install ".[{extra}]"'
        raise InputError(f"{purpose} needs the extra `{extra}` ({error}); {advice}") from error

"""Markdown tables."""

from collections.abc import Iterable, Sequence


def line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def head(header: Sequence[str]) -> str:
    return f"{line(header)}\n|{'---|' * len(header)}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print each row as soon as it is there."""
    print(f"\n{head(header)}")
    for row in rows:
        print(line(row), flush=True)

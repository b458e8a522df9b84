"""A progress bar that fills as the gap falls to the tolerance."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from saddlery.result import Record


@contextmanager
def progress_bar(label: str, tol: float, shown: bool) -> Iterator[Callable[[Record], None]]:
    """Yields a function that takes each record. The bar appears only if standard error is a terminal."""
    if not (shown and sys.stderr and sys.stderr.isatty()):
        yield lambda record: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(desc=label, total=1.0, bar_format=layout, leave=False, miniters=0) as bar:

        def show(record: Record) -> None:
            if record.dual == -math.inf:  # nothing tells how far there is to go
                bar.bar_format = "{desc} {elapsed}{postfix}"
                bar.set_postfix_str(f"iteration {record.iteration}, objective {record.primal:.6g}")
                return
            bar.bar_format = layout
            digits, wanted = (-math.log10(min(max(gap, 1e-16), 0.9)) for gap in (record.gap, tol))
            bar.set_postfix_str(f"iteration {record.iteration}, gap {record.gap:.1e}", refresh=False)
            bar.update(min(digits / wanted, 1.0) - bar.n)

        yield show

"""What a CSV file needs so that a spreadsheet shows it as written."""

import math
from typing import Any


def as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. A missing number stays empty."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
    return "" if cell is None or math.isnan(cell) else cell

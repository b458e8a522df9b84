"""Lengths in micrometres, from the units that OME, OME-Zarr, ImageJ and instruments write."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

_PREFIXES = (
    "yocto zepto atto femto pico nano micro milli centi deci _ deca hecto kilo mega giga tera peta exa zetta yotta"
)
_SYMBOLS = "y z a f p n u m c d _ da h k M G T P E Z Y"
_POWERS = *range(-24, -2, 3), -2, -1, 0, 1, 2, *range(3, 25, 3)
INCH = 25_400.0

MICROMETRES = {
    name.lstrip("_"): 10.0 ** (power + 6)
    for prefix, symbol, power in zip(_PREFIXES.split(), _SYMBOLS.split(), _POWERS, strict=True)
    for name in (f"{symbol}m", f"{prefix}meter", f"{prefix}metre")
} | {
    name: length
    for names, length in {
        "\N{GREEK SMALL LETTER MU}m micron": 1.0,
        "å angstrom ångström": 1e-4,
        "thou": INCH / 1000,
        "pt": INCH / 72,
        "li": INCH / 12,
        "in inch inches": INCH,
        "ft foot feet": 12 * INCH,
        "yd yard": 36 * INCH,
        "mi mile": 63_360 * INCH,
        "ua": 1.495978707e17,
        "ly": 9.4607304725808e21,
        "pc parsec": 3.0856775814913673e22,
    }.items()
    for name in names.split()
}
"""The length of each unit."""


def micrometres(size: Any, unit: Any) -> float:
    """The length, or NaN unless both are understood. ImageJ escapes a unit's letters, as in \\u00C5."""
    name = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), str(unit))
    name = unicodedata.normalize("NFKC", name).strip()
    spellings = name, name.lower(), re.sub(r"(?<=\w{4})s$", "", name.lower())  # "ms" is no plural
    try:
        return float(size) * next(MICROMETRES[spelling] for spelling in spellings if spelling in MICROMETRES)
    except (StopIteration, TypeError, ValueError):
        return math.nan


def known(sizes: Mapping[str, float]) -> dict[str, float]:
    """The sizes without those that are zero or NaN, which files write for none. A sign is only an axis's direction."""
    return {axis: abs(size) for axis, size in sizes.items() if 0 < abs(size) < math.inf}

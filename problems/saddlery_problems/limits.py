"""The range of each number that the image tools take, for commands and functions alike. docs/limits.md lists them."""

from collections.abc import Sequence

from saddlery.limits import Range

DIAMETER = Range(3, 100_000)
DIAMETER_RATIO = 20
"""The most that the greatest diameter may be, over the least."""
WINDOW = Range(3, 100_000)
TILE = Range(32, 100_000, whole=True)
MU = Range(0, 1e12)
PIXEL_SIZE = Range(1e-9, 1e9)
"""A TIFF holds its inverse as a ratio of 32-bit numbers."""
PIXEL_VALUE = Range(-1e30, 1e30)
CLASS = Range(0, 2**32, whole=True)

TURNS = Range(1, 360, whole=True)
SCALE = Range(0.01, 100)
POSES = Range(1, 1000, whole=True)
"""Of one template: turns times scales, and twice that with its mirror image."""
TEMPLATE_SIDE = Range(0, 2000)
"""In pixels, once it is scaled."""
TEMPLATE_ROWS = Range(0, 30_000, whole=True)
"""The heights of all templates in all poses together. A pricing takes time by these times the pixels."""

SIZE = Range(3, 1000, whole=True)
LEARNED_SCALE = Range(0.1, 10)
LEARNED_POSES = Range(1, 400, whole=True)
PRICE = Range(1e-6, MU.most)

CHANNELS = Range(1, 64, whole=True)
"""Of an image's embedding."""
REGIONS = Range(1, 10**9, whole=True)
LEVEL = Range(0, 1)
AFFINITY_WIDTH = Range(1e-6, 1e6)

STRENGTH = Range(0, 100)
PIXELS = Range(1, 10**12, whole=True)


def objection_to_diameters(least: float, greatest: float) -> str | None:
    if not (objection := DIAMETER.objection(least) or DIAMETER.objection(greatest)) and not (
        least <= greatest <= DIAMETER_RATIO * least
    ):
        return f"must end between its start and {DIAMETER_RATIO} times that; got {least:g} to {greatest:g}"
    return objection


def require_poses(turns: int, scales: Sequence[float], mirror: bool, each: Range = SCALE, count: Range = POSES) -> None:
    TURNS.require(turns, "turns")
    for scale in scales:
        each.require(scale, "each of the scales")
    count.require(turns * len(scales) * (1 + bool(mirror)), "the count of poses that turns, scales and mirror make")


def require_rows(count: int) -> None:
    TEMPLATE_ROWS.require(
        count, "the sum of the templates' heights in pixels, over all turns, scales and mirror images,"
    )

"""The text of the `cover` command's options, as numbers. Nothing heavy is imported until one is given."""

import math
import re

import click

Colour = tuple[tuple[float, ...], bool]
"""The values, and whether they are shares of white rather than in the image's own units."""


def diameter(ctx: click.Context, option: click.Parameter, text: str | None) -> float | tuple[float, float] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?)\s*(?:[-:]\s*(\d+(?:\.\d*)?)\s*)?", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is neither a size, such as 30, nor a range, such as 20-45")
    least, greatest = float(match[1]), float(match[2] or match[1])
    if not 3 <= least <= greatest <= 20 * least:
        raise click.BadParameter(f"{text!r} must start at 3 pixels or more, and end between there and 20 times that")
    return (least, greatest) if match[2] else least


def _numbers(text: str) -> tuple[float, ...]:
    """Empty unless all are finite numbers."""
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


def sizes(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    if min(numbers := _numbers(text), default=0) <= 0:
        raise click.BadParameter(f"{text!r} must be one number above 0, or several with commas between them")
    return numbers


def colour(ctx: click.Context, option: click.Parameter, text: str | None) -> Colour | None:
    if text is None:
        return None
    if len(numbers := _numbers(text)) in (1, 3):
        return numbers, False
    from PIL import ImageColor

    try:
        return tuple(value / 255 for value in ImageColor.getrgb(text)[:3]), True
    except ValueError:
        raise click.BadParameter(f"{text!r} is no colour, such as white, '#c0ffee', 192,255,238 or 200") from None

"""The text of the `cover` command's options, as numbers. Nothing heavy is imported until one is given."""

import re
from collections.abc import Callable
from contextlib import suppress

import click

from saddlery.commands.options import ranged
from saddlery.limits import Range
from saddlery_problems import limits

type Colour = tuple[tuple[float, ...], bool]
"""The values, and whether they are shares of white rather than in the image's own units."""


def diameter(ctx: click.Context, option: click.Parameter, text: str | None) -> float | tuple[float, float] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?)\s*(?:[-:]\s*(\d+(?:\.\d*)?)\s*)?", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is neither a size, such as 30, nor a range, such as 20-45")
    least, greatest = float(match[1]), float(match[2] or match[1])
    if objection := limits.objection_to_diameters(least, greatest):
        raise click.BadParameter(f"it {objection}")
    return (least, greatest) if match[2] else least


def several(allowed: Range) -> Callable[[click.Context, click.Parameter, str | None], tuple[float, ...] | None]:
    """The callback of an option that takes numbers with commas between them."""

    def numbers(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
        return None if text is None else tuple(ranged(allowed).convert(one, option, ctx) for one in text.split(","))

    return numbers


def colour(ctx: click.Context, option: click.Parameter, text: str | None) -> Colour | None:
    if text is None:
        return None
    with suppress(click.BadParameter):
        if (values := several(limits.PIXEL_VALUE)(ctx, option, text)) and len(values) in (1, 3):
            return values, False
    from PIL import ImageColor

    try:
        return tuple(value / 255 for value in ImageColor.getrgb(text)[:3]), True
    except ValueError:
        raise click.BadParameter(f"{text!r} is no colour, such as white, '#c0ffee', 192,255,238 or 200") from None

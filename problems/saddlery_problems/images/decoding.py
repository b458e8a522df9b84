"""From a plane's stored values to grey or RGB: palettes, white-is-zero, CMYK, alpha and orientation."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from saddlery import InputError
from saddlery_problems.images.stacks import WHOLE, Pixels, Plane, Window, full_scale
from saddlery_problems.images.strips import in_strips

_RAMP_STEPS = 16
"""A lookup table takes more steps than this to cross its range. A palette's neighbouring colours lie further apart."""


class Samples(NamedTuple):
    pixels: Pixels
    """They are shaped (rows, columns, samples), in the file's number type."""
    white: float
    """This is their full scale."""


def is_lookup_table(table: Pixels, may_darken: bool = False) -> bool:
    """Whether a table of 256 colours only displays measured values, and so is not what gives a picture its colours.

    Such a table is a smooth ramp, apart from its two ends, which may flag clipped pixels. One that darkens counts only
    with `may_darken`, since programs also sort a grey photograph's palette from white to black.
    """
    ramp = table[1:-1].astype(int)
    is_smooth = _RAMP_STEPS * np.abs(np.diff(ramp, axis=0)).max(initial=0) < np.ptp(ramp, axis=0).max()
    return bool(is_smooth and (may_darken or ramp[-1].sum() >= 0.9 * ramp[0].sum()))


def stored(plane: Plane, path: Path, window: Window = WHOLE) -> Samples:
    """The values as the file holds them, without any data bar."""
    pixels = np.atleast_3d(plane.read(window))[: plane.shape[0]]
    if pixels.dtype.kind == "c":
        raise InputError(f"{path} holds complex numbers; save their magnitude or phase")
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{path} holds {pixels.dtype} where an image has numbers")
    white = min(plane.white, full_scale(pixels)) if plane.white else full_scale(pixels)
    return Samples(pixels.astype(pixels.dtype.newbyteorder("="), copy=False), float(white))


def _in_type_of(pixels: Pixels, values: Pixels) -> Pixels:
    return (values if pixels.dtype.kind == "f" else np.rint(values).clip(max=full_scale(pixels))).astype(pixels.dtype)


def coloured(plane: Plane, values: Samples) -> Samples:
    """The plane's stored values as grey or RGB, and then perhaps alpha."""
    pixels, white = values.pixels[..., : plane.samples], values.white
    if plane.palette is not None:
        return Samples(plane.palette[pixels[..., 0].astype(np.intp)], full_scale(plane.palette))
    if plane.photometric == "white-is-zero":
        grey, kind = pixels[..., 0], pixels.dtype.kind
        pixels = np.dstack([-grey if kind == "f" else int(white) - grey if kind == "u" else ~grey, pixels[..., 1:]])
    elif plane.photometric == "cmyk":
        pixels = _in_type_of(pixels, (white - pixels[..., :3]) * (1 - pixels[..., 3:4] / white))
    elif plane.photometric == "premultiplied":
        opacity = np.where(pixels[..., -1:] > 0, pixels[..., -1:] / white, 1)
        pixels = np.dstack([_in_type_of(pixels, pixels[..., :-1] / opacity), pixels[..., -1]])
    return Samples(pixels, white)


def decoded(plane: Plane, path: Path, window: Window = WHOLE) -> Samples:
    """A window of the plane as grey or RGB, and then perhaps alpha."""
    return coloured(plane, stored(plane, path, window))


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """The pixels turned as an EXIF orientation asks."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def has_alpha(pixels: Pixels) -> bool:
    return pixels.shape[-1] in (2, 4)


def matte_of(pixels: Pixels, white: float) -> Pixels | None:
    """The colour for transparent parts, which is no object itself and shows a cut-out. None if alpha is constant."""
    if not has_alpha(pixels) or (pixels[..., -1] == pixels[..., -1].flat[0]).all():
        return None
    alpha = pixels[..., -1] / np.float32(white)
    visible = pixels[..., :-1][alpha >= alpha.max() / 2]
    is_cut_out = alpha.mean() < 0.7 or (visible == visible[0]).all()
    return np.asarray(white * (visible.mean() < white / 2) if is_cut_out else np.median(visible, axis=0))


def on_matte(pixels: Pixels, white: float, matte: Pixels | None) -> Pixels:
    """The grey or RGB values as floats, with any alpha blended away."""
    values = in_strips(np.asarray, pixels, dtype=np.float32 if pixels.itemsize <= 2 else np.float64)
    if matte is None:
        return values[..., :-1] if has_alpha(values) else values
    alpha = values[..., -1:] / white
    return np.asarray(values[..., :-1] * alpha + matte.astype(values.dtype) * (1 - alpha))


def without_alpha(pixels: Pixels, white: float) -> Pixels:
    return on_matte(pixels, white, matte_of(pixels, white))

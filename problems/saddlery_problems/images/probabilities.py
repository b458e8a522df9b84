"""Finds the stored value that stands for a probability of 1."""

from pathlib import Path

import numpy as np

from saddlery import InputError
from saddlery_problems.images.stacks import Pixels, full_scale

_USUAL_SCALES = 100, 255, 1000, 1023, 4095, 65535
"""Programs write maps on these scales into number types that could hold more."""
_ROUNDING = 1.001


def is_whole(values: Pixels) -> bool:
    return values.dtype.kind != "f" or bool((values == values.round()).all())


def require_labels_or_probabilities(values: Pixels, path: Path) -> None:
    if values.min() < 0 or (values.max() > _ROUNDING and not is_whole(values)):
        raise InputError(f"{path} runs from {values.min():g} to {values.max():g}: neither labels nor probabilities")


def scale_of(values: Pixels, white: float, path: Path) -> float:
    """The file's full scale, `white`, unless the map saturates at a smaller usual one.

    A map is refused if it would show objects on such a scale and none on the file's, or if the file has no scale.
    """
    top = float(values.max())
    if top > _ROUNDING * white:  # a file may declare fewer bits than it fills
        white = full_scale(values)
    is_declared = white < full_scale(values)
    if is_declared or white / 2 < top <= _ROUNDING * white:
        return white
    usual = next((scale for scale in _USUAL_SCALES if top <= scale), white)
    if top == usual:
        high, counts = np.unique_counts(values[values > top / 2])
        if high[counts.argmax()] == top:
            return top
    if top > white or white > _USUAL_SCALES[-1]:
        cause = f"holds a map of whole numbers up to {top:g} as {values.dtype.name}, which has no usual full scale"
    elif usual / 2 < top and usual < white:
        cause = f"reaches only {top:g} of its full scale of {white:g}: it may be a faint map, or one from 0 to {usual}"
    else:
        return white
    raise InputError(f"{path} {cause}; save the probabilities as floats from 0 to 1")

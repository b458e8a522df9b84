"""Arrays that fit a picture, with and without the rows of its instrument's data bar."""

import numpy as np

from saddlery_problems.images.pictures import Picture
from saddlery_problems.images.stacks import Pixels


def with_bar(values: Pixels, bar: int, fill: int = 0) -> Pixels:
    """The values, whose last two axes are rows and columns, at the size of the original file."""
    return np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, bar), (0, 0)], constant_values=fill) if bar else values


def without_bar(values: Pixels, picture: Picture) -> Pixels:
    """The values at the picture's size, if their last two axes have that of the original file."""
    rows, columns = picture.shape[-2:]
    return values[..., :rows, :] if values.shape[-2:] == (rows + picture.bar, columns) else values

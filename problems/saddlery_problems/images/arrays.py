"""Formats that hold an array with named axes, and HDF5 as ilastik writes it."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from saddlery import InputError
from saddlery_problems.images.stacks import PIXEL_LIMIT, WHOLE, Pixels, Plane, Stack, Window, plane_numbers


def array_stacks(array: Any, axes: str, white: float | None = None, **facts: Any) -> list[Stack]:
    """Describes anything that slices as NumPy does. `facts` are further fields of each `Stack`.

    `axes` has a letter for each axis: Y, X, S for the samples of a colour picture, or one that `plane_numbers` takes.
    """
    if not axes.count("Y") == axes.count("X") == 1 or 0 in array.shape:
        raise ValueError(f"its array of shape {array.shape} has no rows and columns")
    outer = [place for place, axis in enumerate(axes) if axis not in "YXS"]
    lengths = [array.shape[place] for place in outer]
    shape = array.shape[axes.index("Y")], array.shape[axes.index("X")]
    # A chunk may span many planes of a volume, which are then decoded together and not once for each.
    chunks = getattr(array, "chunks", None) or (1,) * len(axes)
    spans = [chunks[place] if axes[place] == "Z" else 1 for place in outer]

    def block(starts: Sequence[int], steps: Sequence[int], window: Window) -> Pixels:
        cuts = {place: slice(start, start + step) for place, start, step in zip(outer, starts, steps, strict=True)}
        cuts |= dict(zip(map(axes.index, "YX"), window, strict=True))
        pixels = np.array(array[tuple(cuts.get(place, slice(None)) for place in range(len(axes)))])
        return pixels.transpose([*outer, *(axes.index(axis) for axis in "YXS" if axis in axes)])

    slab = lru_cache(1)(lambda starts: block(starts, spans, WHOLE))

    def read(number: int, window: Window) -> Pixels:
        index = [int(at) for at in np.unravel_index(number, [*lengths, 1])[:-1]]
        if window != WHOLE or math.prod([*spans, *shape]) > PIXEL_LIMIT:
            return np.asarray(block(index, [1] * len(index), window)[(0,) * len(index)])
        within = np.mod(index, spans).astype(int)
        return np.asarray(slab(tuple((index - within).tolist()))[tuple(within)])

    return [
        Stack(numbers, lambda number: Plane(shape, partial(read, number), white), **facts)
        for numbers in plane_numbers([axes[place] for place in outer], lengths)
    ]


@contextmanager
def opened_hdf5(path: Path) -> Iterator[list[Stack]]:
    import h5py

    with h5py.File(path, rdcc_nbytes=2**28) as file:  # a chunk spans several channels, so keep it unpacked
        dataset = file.get("exported_data" if "exported_data" in file or len(file) != 1 else next(iter(file)))
        if not 2 <= getattr(dataset, "ndim", 0) <= 5:
            raise InputError(f"{path} has no image in a dataset exported_data, which is where ilastik writes one")
        if is_tagged := "axistags" in dataset.attrs:
            axes = "".join(axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]).upper()
        else:
            axes = ["YX", "YXC" if dataset.shape[-1] <= 4 else "ZYX", "ZYXC", "TZYXC"][dataset.ndim - 2]
        yield array_stacks(dataset, axes, is_volume=is_tagged)

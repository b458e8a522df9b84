"""Reads what a user made for an image: a mask, a label image, a probability map, marks or a template."""

import math
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage import measure

from saddlery import InputError
from saddlery_problems.images.decoding import coloured, stored
from saddlery_problems.images.formats import all_series
from saddlery_problems.images.pictures import read_image
from saddlery_problems.images.stacks import Pixels, Plane, chosen, chosen_indices, chosen_series, full_scale, planes_at

_OPTION = "--foreground-class"


class Foreground(NamedTuple):
    values: NDArray[np.float32]
    """From 0 to 1, shaped like the image."""
    which: int | None
    """The class that was taken, if the file has classes."""


def _are_classes(indices: Pixels, palette: Pixels, is_named: bool) -> bool:
    """Whether a palette only displays numbered classes. A paint program numbers its colours in any order."""
    starts_with_ground = not palette[0, :3].any() or np.bincount(_border(indices)).argmax() == 0
    return bool(is_named or starts_with_ground) and _is_flat(indices)


def _values(plane: Plane, path: Path, is_named: bool, most: float) -> Pixels:
    """All the plane's samples. Of one with a palette, the indices if they are classes up to `most`, or else colours."""
    samples = stored(plane, path)
    if plane.palette is not None and samples.pixels.max() <= most:
        indices = samples.pixels[..., :1].astype(np.uint8)
        if _are_classes(indices[..., 0], plane.palette, is_named):
            return indices
    return coloured(plane._replace(samples=None), samples).pixels


def _planes(
    path: Path,
    page: int | None = None,
    time: int | None = None,
    series: int | None = None,
    is_named: bool = False,
    most: float = math.inf,
    takes_all_times: bool = False,
) -> Pixels:
    """Shaped (T, Z, C, rows, columns, samples). A choice applies only if the file has several to choose from."""
    with all_series(path) as stacks:
        stack = chosen_series(stacks, series if len(stacks) > 1 else None, path)
        choices = ({} if takes_all_times else {"T": time}) | ({} if page is None else {"Z": page})
        indices = chosen_indices(stack, path, **{axis: at for axis, at in choices.items() if stack.sizes[axis] > 1})
        planes = np.stack([_values(plane, path, is_named, most) for plane in planes_at(stack, indices, path)])
    return planes.reshape(*(1 if axis in indices else size for axis, size in stack.sizes.items()), *planes.shape[1:])


def _layers(planes: Pixels, shape: tuple[int, ...], bar: int, path: Path) -> Pixels:
    """Shaped (*shape, layers). Whatever is not an axis of the image counts as layers."""
    fitting = tuple(shape), (*shape[:-2], shape[-2] + bar, shape[-1])
    flat = planes.reshape(-1, *planes.shape[3:])
    axes = [1, 3, 4] if len(shape) == 3 else [3, 4]
    if (found := tuple(planes.shape[axis] for axis in axes)) in fitting:
        layers = np.moveaxis(planes, axes, range(len(axes))).reshape(*found, -1)
    elif flat.shape[:2] in fitting and flat.shape[3] == 1:
        layers = flat[..., 0]  # tifffile saves an array (rows, columns, classes) with a page for each row
    else:
        raise InputError(f"{path} has the shape {found}, and the image has {fitting[0]}")
    return layers[..., : shape[-2], :, :]


def _border(values: Pixels) -> Pixels:
    return np.concatenate([values.take([0, -1], axis).ravel() for axis in range(values.ndim)])


def _rarer_at_border(classes: dict[int, Pixels]) -> int:
    return min(classes, key=lambda key: (_border(classes[key]).mean(), classes[key].mean()))


def _is_flat(codes: Pixels) -> bool:
    """A label image has few values, or about one region for each. In a probability map most regions are specks."""
    if (values := len(np.unique(codes))) <= 16:
        return True
    areas = np.bincount(measure.label(codes, connectivity=1).ravel())[1:]
    return len(areas) <= 4 * values and bool(np.median(areas) > 2)


def _colour_codes(layers: Pixels) -> Pixels:
    """A number for each colour, and 0 for the commonest at the border."""
    digits = np.uint64(2**16) ** np.arange(layers.shape[-1], dtype=np.uint64)
    codes = np.unique_inverse(layers @ digits).inverse_indices + 1
    return np.where(codes == np.bincount(_border(codes)).argmax(), 0, codes)


def _from_layers(layers: Pixels, which: int | None, path: Path) -> tuple[Pixels, int | None]:
    """A layer for each class, whose probabilities have the same sum everywhere; or else a mask in colours."""
    count, total = layers.shape[-1], layers.sum(axis=-1, dtype=np.float32)
    is_map = np.ptp(total) <= 0.02 * total.max()
    is_picture = which is None and not is_map and count <= 4 and layers.dtype.kind == "u"
    if is_picture and _is_flat(codes := _colour_codes(layers)):
        return codes != 0, None
    used = {place + 1: layers[..., place] for place in range(count) if layers[..., place].any()}
    if which is None and is_map and (count == 2 or len(used) == 2):
        which = _rarer_at_border(used if count > 2 else {1: layers[..., 0], 2: layers[..., 1]})
    layer = layers[..., chosen(path, count, which, _OPTION, "classes")]
    return layer / np.float32((total if is_map else layers).max() or 1), which


def _from_values(values: Pixels, which: int | None, path: Path) -> tuple[Pixels, int | None]:
    """Classes or labels by number; or else the probability of one class."""
    is_whole = values.dtype.kind != "f" or bool((values == values.round()).all())
    if values.min() < 0 or (not is_whole and values.max() > 1.001):
        raise InputError(f"{path} runs from {values.min():g} to {values.max():g}: neither labels nor probabilities")
    if not is_whole or not _is_flat(values.astype(np.int32)):
        if which not in (None, 0, 1):
            raise InputError(f"{path} holds the probability of one class; {_OPTION} 0 takes its opposite")
        probability = values / np.float32(values.max() if is_whole else 1)
        return 1 - probability if which == 0 else probability, which
    present = [int(value) for value in np.unique(values)]
    listed = ", ".join(map(str, present[:8])) + ", ..." * (len(present) > 8)
    if which is None and present[0] == 0:
        return values > 0, None
    if which is None and len(present) != 2:
        raise InputError(f"{path} has no 0 for the background, but {listed}; name the objects' value with {_OPTION}")
    if which is None:
        which = _rarer_at_border({value: values == value for value in present})
    elif which not in present and present[0] == 0 and len(present) > 1:  # an image may well lack one of ilastik's
        raise InputError(f"{path} holds the values {listed}, so there is no {_OPTION} {which}")
    return values == which, which


def _without_repeats(layers: Pixels) -> Pixels:
    """Without an alpha that is opaque throughout, and with grey that was saved as colour in one layer."""
    if layers.shape[-1] in (2, 4) and (layers[..., -1] == full_scale(layers)).all() and layers[..., :-1].any():
        layers = layers[..., :-1]
    return layers[..., :1] if layers.shape[-1] != 2 and (layers == layers[..., :1]).all() else layers


def read_foreground(
    path: str | PathLike[str],
    shape: tuple[int, ...],
    which: int | None = None,
    *,
    page: int | None = None,
    time: int | None = None,
    series: int | None = None,
    bar: int = 0,
) -> Foreground:
    """A mask, a label image or a probability map, as the foreground of an image of `shape` (without its colours).

    Args:
        which: The objects' class: a channel of a probability map, counted from 1, or a value of a segmentation.
            By default all that is not 0; of two classes, the one that is rarer at the border.
        page, time, series: As for `read_picture`. They apply if this file has those axes too.
        bar: The picture's `bar`. The file may then have those rows too, which are left out.
    """
    path = Path(path)
    layers = _without_repeats(_layers(_planes(path, page, time, series, is_named=which is not None), shape, bar, path))
    if not np.isfinite(layers).all():
        raise InputError(f"{path} contains NaN or infinity")
    if layers.shape[-1] > 1:
        values, which = _from_layers(layers, which, path)
    else:
        values, which = _from_values(layers[..., 0], which, path)
    return Foreground(np.clip(values, 0, 1).astype(np.float32), which)


def read_marks(
    path: str | PathLike[str],
    shape: tuple[int, ...],
    *,
    page: int | None = None,
    time: int | None = None,
    series: int | None = None,
    bar: int = 0,
) -> NDArray[np.uint8]:
    """1 on objects, 2 on the background and 0 elsewhere: from those values, or from pure green and pure red strokes."""
    layers = _without_repeats(_layers(_planes(Path(path), page, time, series, most=2), shape, bar, Path(path)))
    marks = layers[..., 0]
    if layers.shape[-1] in (3, 4):
        red, green, blue = np.moveaxis(layers[..., :3] / np.float32(full_scale(layers)), -1, 0)
        marks = (green - np.maximum(red, blue) > 0.8) + 2 * (red - np.maximum(green, blue) > 0.8)
    if not {1, 2} <= set(np.unique(marks).tolist()) <= {0, 1, 2}:
        raise InputError(
            f"{path} must mark some objects with 1 or pure green, and some background with 2 or pure red; "
            "in a file of numbers, the rest is 0"
        )
    return marks.astype(np.uint8)


def read_labels(path: str | PathLike[str]) -> Pixels:
    """A label image, in numbers or colours; or, shaped (pages, rows, columns), a stack with one object a page."""
    path = Path(path)
    planes = _planes(path, takes_all_times=True)
    planes = _without_repeats(planes.reshape(-1, *planes.shape[3:]))
    if len(planes) > 1 or planes.shape[-1] > 4 or (planes.shape[-1] > 1 and planes.dtype.kind != "u"):
        return np.moveaxis(planes, -1, 1).reshape(-1, *planes.shape[1:3])
    labels = planes[0, ..., 0] if planes.shape[-1] == 1 else _colour_codes(planes[0])
    if not np.isfinite(labels).all() or np.any(labels % 1) or not _is_flat(labels.astype(np.int32)):
        raise InputError(f"{path} is no label image: its values vary like those of a photograph or a probability map")
    values, counts = np.unique_counts(_border(labels))
    return np.asarray(labels != values[counts.argmax()]) if len(np.unique(labels)) == 2 else labels


def read_template(path: str | PathLike[str]) -> NDArray[np.float64]:
    """A picture of one shape, which becomes 1 on a ground of 0. The ground is bright if the corners and border are."""
    grey = read_image(path).mean(axis=2, dtype=float)
    if not np.isfinite(grey).all() or not grey.any():
        raise InputError(f"{path} is no template: it is all black, or contains NaN or infinity")
    shape = (grey - grey.min()) / np.ptp(grey) if np.ptp(grey) else np.ones_like(grey)
    corners = shape[np.ix_([0, -1], [0, -1])]
    return np.asarray(1 - shape if np.ptp(grey) and corners.min() > 0.5 and _border(shape).mean() > 0.5 else shape)

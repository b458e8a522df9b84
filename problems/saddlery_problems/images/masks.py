"""Reads what a user made for an image: a mask, a label image, a probability map, marks or a template."""

import math
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery import InputError
from saddlery_problems.images.decoding import Samples, coloured, stored
from saddlery_problems.images.formats import all_series
from saddlery_problems.images.labels import border_of, may_be_labels, pattern_of
from saddlery_problems.images.pictures import read_image
from saddlery_problems.images.probabilities import is_whole, require_labels_or_probabilities, scale_of
from saddlery_problems.images.stacks import Pixels, Plane, chosen, chosen_indices, chosen_series, planes_at

_OPTION = "--foreground-class"


class Foreground(NamedTuple):
    values: NDArray[np.float32]
    """From 0 to 1, shaped like the image."""
    which: int | None
    """The class that was taken, if the file has classes."""


def _are_classes(indices: Pixels, palette: Pixels, is_named: bool) -> bool:
    """Whether a palette only displays numbered classes. A paint program numbers its colours in any order."""
    starts_with_ground = not palette[0, :3].any() or np.bincount(border_of(indices)).argmax() == 0
    return bool(is_named or starts_with_ground) and may_be_labels(indices)


def _values(plane: Plane, path: Path, is_named: bool, most: float) -> Samples:
    """All the plane's samples, however grey is shown. A palette gives its indices if they are classes up to `most`."""
    samples = stored(plane, path)
    if plane.photometric == "white-is-zero":
        return samples
    if plane.palette is not None and samples.pixels.max() <= most:
        indices = samples.pixels[..., :1].astype(np.uint8)
        if _are_classes(indices[..., 0], plane.palette, is_named):
            return samples._replace(pixels=indices)
    return coloured(plane._replace(samples=None), samples)


def _planes(
    path: Path,
    page: int | None = None,
    time: int | None = None,
    series: int | None = None,
    is_named: bool = False,
    most: float = math.inf,
    takes_all_times: bool = False,
) -> Samples:
    """Shaped (T, Z, C, rows, columns, samples). A choice applies only if the file has several to choose from."""
    with all_series(path) as stacks:
        stack = chosen_series(stacks, series if len(stacks) > 1 else None, path)
        choices = ({} if takes_all_times else {"T": time}) | ({} if page is None else {"Z": page})
        indices = chosen_indices(stack, path, **{axis: at for axis, at in choices.items() if stack.sizes[axis] > 1})
        values, whites = zip(
            *(_values(one, path, is_named, most) for one in planes_at(stack, indices, path)), strict=True
        )
    sizes = (1 if axis in indices else size for axis, size in stack.sizes.items())
    return Samples(np.stack(values).reshape(*sizes, *values[0].shape), max(whites))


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


def _rarer_at_border(classes: dict[int, Pixels]) -> int:
    return min(classes, key=lambda key: (border_of(classes[key]).mean(), classes[key].mean()))


def _colour_codes(layers: Pixels) -> Pixels:
    """A number for each colour, and 0 for the commonest at the border."""
    digits = np.uint64(2**16) ** np.arange(layers.shape[-1], dtype=np.uint64)
    codes = np.unique_inverse(layers @ digits).inverse_indices + 1
    return np.where(codes == np.bincount(border_of(codes)).argmax(), 0, codes)


def _from_layers(layers: Pixels, white: float, which: int | None, path: Path) -> tuple[Pixels, int | None]:
    """A layer for each class, with its probability or its mask; or else a mask in colours."""
    count, total = layers.shape[-1], layers.sum(axis=-1, dtype=np.float32)
    is_map = np.ptp(total) <= 0.02 * total.max()  # classes that exclude each other have the same sum everywhere
    is_picture = which is None and not is_map and count <= 4 and layers.dtype.kind == "u"
    if is_picture and may_be_labels(codes := _colour_codes(layers)):
        return codes != 0, None
    used = {place + 1: layers[..., place] for place in range(count) if layers[..., place].any()}
    if which is None and is_map and (count == 2 or len(used) == 2):
        which = _rarer_at_border(used if count > 2 else {1: layers[..., 0], 2: layers[..., 1]})
    layer = layers[..., chosen(path, count, which, _OPTION, "classes")]
    if is_map:
        return layer / np.float32(total.max() or 1), which
    require_labels_or_probabilities(layers, path)
    are_masks = is_whole(layers) and all(pattern_of(one) == "labels" for one in used.values())
    return layer / np.float32((layers.max() or 1) if are_masks else scale_of(layers, white, path)), which


def _are_numbered(values: Pixels, which: int | None, path: Path) -> bool:
    """Whether the values are classes or labels. Where their pattern leaves a doubt, a named class settles it."""
    pattern = pattern_of(values) if is_whole(values) else "amounts"
    if pattern == "layers" and not which:
        raise InputError(
            f"{path} rises in even steps from {values.min():g} to {values.max():g}, as nested classes and coarse "
            f"probabilities both do; name the objects' value with {_OPTION}, or save a map as floats from 0 to 1"
        )
    return pattern in ("labels", "layers") or (pattern == "terraces" and which not in (None, 0, 1))


def _from_values(values: Pixels, white: float, which: int | None, path: Path) -> tuple[Pixels, int | None]:
    """Classes or labels by number; or else the probability of one class."""
    require_labels_or_probabilities(values, path)
    if not _are_numbered(values, which, path):
        if which not in (None, 0, 1):
            raise InputError(f"{path} holds the probability of one class; {_OPTION} 0 takes its opposite")
        probability = values / np.float32(scale_of(values, white, path))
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


def _without_repeats(layers: Pixels, white: float) -> Pixels:
    """Without an alpha that is opaque throughout, and with grey that was saved as colour in one layer."""
    if layers.shape[-1] in (2, 4) and (layers[..., -1] == white).all() and layers[..., :-1].any():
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
    planes, white = _planes(path, page, time, series, is_named=which is not None)
    layers = _without_repeats(_layers(planes, shape, bar, path), white)
    if not np.isfinite(layers).all():
        raise InputError(f"{path} contains NaN or infinity")
    if layers.shape[-1] > 1:
        values, which = _from_layers(layers, white, which, path)
    else:
        values, which = _from_values(layers[..., 0], white, which, path)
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
    planes, white = _planes(Path(path), page, time, series, most=2)
    layers = _without_repeats(_layers(planes, shape, bar, Path(path)), white)
    marks = layers[..., 0]
    if layers.shape[-1] in (3, 4):
        red, green, blue = np.moveaxis(layers[..., :3] / np.float32(white), -1, 0)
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
    planes, white = _planes(path, takes_all_times=True)
    planes = _without_repeats(planes.reshape(-1, *planes.shape[3:]), white)
    if len(planes) > 1 or planes.shape[-1] > 4 or (planes.shape[-1] > 1 and planes.dtype.kind != "u"):
        return np.moveaxis(planes, -1, 1).reshape(-1, *planes.shape[1:3])
    labels = planes[0, ..., 0] if planes.shape[-1] == 1 else _colour_codes(planes[0])
    if not np.isfinite(labels).all() or not is_whole(labels) or not may_be_labels(labels):
        raise InputError(f"{path} is no label image: its values vary like those of a photograph or a probability map")
    values, counts = np.unique_counts(border_of(labels))
    return np.asarray(labels != values[counts.argmax()]) if len(np.unique(labels)) == 2 else labels


def read_template(path: str | PathLike[str]) -> NDArray[np.float64]:
    """A picture of one shape, which becomes 1 on a ground of 0. The ground is bright if the corners and border are."""
    grey = read_image(path).mean(axis=2, dtype=float)
    if not np.isfinite(grey).all() or not grey.any():
        raise InputError(f"{path} is no template: it is all black, or contains NaN or infinity")
    shape = (grey - grey.min()) / np.ptp(grey) if np.ptp(grey) else np.ones_like(grey)
    corners = shape[np.ix_([0, -1], [0, -1])]
    return np.asarray(1 - shape if np.ptp(grey) and corners.min() > 0.5 and border_of(shape).mean() > 0.5 else shape)

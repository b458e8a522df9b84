"""Zarr arrays, and OME-Zarr images at their finest level."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from saddlery import InputError
from saddlery_problems.images.arrays import array_stacks
from saddlery_problems.images.calibration import known, micrometres
from saddlery_problems.images.extras import from_extra
from saddlery_problems.images.stacks import Stack

_NAMES = {"t": "T", "time": "T", "c": "C", "channel": "C", "z": "Z"}
_NAMES |= {"y": "Y", "row": "Y", "x": "X", "col": "X", "column": "X"}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def _likely_axes(shape: Sequence[int]) -> str:
    """A short last axis holds channels, and otherwise the one before the rows does."""
    is_last = len(shape) > 2 and shape[-1] <= 4 < shape[-3]
    return ("YXC" if is_last else "CYX").rjust(len(shape), "?")[-len(shape) :]


def _letters(axes: Sequence[Mapping[str, Any]]) -> str:
    """Each axis goes by its type, or by its name if it has none. Those of space are Z, Y and X unless named so."""
    by_type = {"time": "T", "channel": "C"}
    letters = [by_type.get(axis.get("type", "")) or _NAMES.get(axis["name"].lower(), "?") for axis in axes]
    space = [place for place, axis in enumerate(axes) if axis.get("type") == "space"]
    space = (space or [place for place, letter in enumerate(letters) if letter not in "TC"])[-3:]
    if sorted(letters[place] for place in space) != sorted("ZYX"[-len(space) :]):
        for place, letter in zip(reversed(space), "XYZ", strict=False):
            letters[place] = letter
    return "".join("C" if letter in "?ZYX" and place not in space else letter for place, letter in enumerate(letters))


def _spacing(pyramid: Mapping[str, Any], axes: Sequence[Mapping[str, Any]], letters: str) -> dict[str, float]:
    """The scale of the finest level, times the pyramid's own, which applies to all levels."""
    steps = [step for part in (pyramid, pyramid["datasets"][0]) for step in part.get("coordinateTransformations", ())]
    scales = zip(*(step["scale"] for step in steps if "scale" in step), strict=False)
    return known(
        {
            letter: micrometres(math.prod(scale), axis.get("unit"))
            for letter, axis, scale in zip(letters, axes, scales, strict=False)
            if letter in "ZYX"
        }
    )


def _stacks(node: Any, path: Path) -> list[Stack]:
    """Goes down through the groups, by OME's list of levels where there is one, and otherwise to the member 0."""
    if hasattr(node, "shape"):
        return array_stacks(node, _likely_axes(node.shape))
    ome = node.attrs.get("ome", node.attrs)
    if "bioformats2raw.layout" in ome and "0" in node:
        return [
            stack for name in takewhile(node.__contains__, map(str, count())) for stack in _stacks(node[name], path)
        ]
    pyramid = {"datasets": [{"path": "0"}]} | next(iter(ome.get("multiscales", ())), {})
    if (member := pyramid["datasets"][0]["path"]) not in node:
        raise InputError(f"{path / node.path} is a group; give the path of one of its members: {', '.join(node)}")
    named = pyramid.get("axes", "tczyx" if "multiscales" in ome else "")  # the first two versions always had those five
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in named]
    if len(axes) != getattr(node[member], "ndim", None):
        return _stacks(node[member], path)
    letters, labels = _letters(axes), [channel.get("label", "") for channel in ome.get("omero", {}).get("channels", ())]
    return array_stacks(
        node[member], letters, is_volume=True, spacing=_spacing(pyramid, axes, letters), channels=labels
    )


@contextmanager
def opened_zarr(path: Path) -> Iterator[list[Stack]]:
    with from_extra("cluster", f"reading {path}"):
        import zarr
    yield _stacks(zarr.open(path, mode="r"), path)

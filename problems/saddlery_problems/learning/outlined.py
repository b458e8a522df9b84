"""From outlined objects to a learning problem: each is brought to one size and direction, and all share one image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from saddlery import InputError
from saddlery.arrays import Shape, real_array, require_memory
from saddlery_problems.learning.canvas import Canvas
from saddlery_problems.learning.problem import LearningProblem, Posed
from saddlery_problems.objects.dictionary import diameter_of
from saddlery_problems.objects.pieces import Mask, Piece
from saddlery_problems.objects.poses import Pose
from saddlery_problems.objects.shapes import trimmed

_WORKING_WIDTH = 16
"""Objects are shrunk until they are this wide, but not below the diameter that follows."""

_WORKING_DIAMETER = 32
_MOST_OBJECTS = 400
_LEAST_AREA = 9
_SCALE_STEP = 1.15


def _pieces(given: ArrayLike, name: str, shape: Shape | None) -> tuple[list[Piece], Shape]:
    labels = np.asarray(given)
    if labels.ndim not in (2, 3) or not labels.size:
        raise InputError(
            f"{name} must be a label image, or a stack with one mask an object; its shape is {labels.shape}"
        )
    if shape not in (None, labels.shape[-2:]):
        raise InputError(f"{name} have the shape {labels.shape[-2:]}, but their image has {shape}")
    pieces = []
    for plane in labels.reshape(-1, *labels.shape[-2:]):
        values = plane if plane.dtype == bool else real_array(plane, name)
        if values.dtype != bool and (values.min() < 0 or np.any(values % 1)):
            raise InputError(f"{name} must be whole numbers, with 0 for the background")
        numbers = np.zeros(plane.shape, np.intp)
        numbers[values > 0] = np.unique_inverse(values[values > 0]).inverse_indices + 1
        if labels.ndim == 2 and numbers.max() == 1:  # a plain mask, in which objects lie apart
            numbers = ndimage.label(numbers, np.ones((3, 3)))[0]
        for number, window in enumerate(ndimage.find_objects(numbers), 1):
            pieces.append(Piece((window[0].start, window[1].start), numbers[window] == number))
    return pieces, labels.shape[-2:]


def whole_objects(given: Any, name: str, shape: Shape | None) -> list[Mask]:
    """The masks of one image's objects, without specks and without those that its border cuts."""
    if isinstance(given, list) and all(isinstance(piece, Piece) for piece in given):
        pieces = given
        if shape and (lost := sum(not piece.within(shape)[1].any() for piece in pieces)):
            raise InputError(f"{name} do not fit their image of shape {shape}: {lost} of them lie outside it")
    else:
        pieces, shape = _pieces(given, name, shape)
    if not pieces:
        raise InputError(f"{name} are blank: they hold no object")

    def is_whole(piece: Piece) -> bool:
        points = np.argwhere(piece.mask) + piece.corner
        return len(points) >= _LEAST_AREA and int(points.min()) > 0 and not (shape and (points + 1 >= shape).any())

    return [piece.mask for piece in pieces if is_whole(piece)]


def _normalised(mask: Mask, diameter: float, turned: bool) -> Mask:
    points = np.argwhere(mask)
    centre, scale, angle = points.mean(axis=0), diameter / diameter_of(mask), 0.0
    z = (points - centre) @ [1j, 1]
    if turned:  # the long axis, or where there is none, that of the plainest symmetry
        moments = {n: np.sum(z**n) / np.sum(np.abs(z) ** n) * (4 if n == 2 else 1) for n in range(2, 7)}
        order = max(moments, key=lambda n: abs(moments[n]))
        angle = float(np.angle(moments[order])) / order
    reach = math.ceil(np.abs(z).max() * scale + scale) + 1
    sources = np.tensordot(Pose(angle, scale, False).to_template, np.mgrid[-reach : reach + 1, -reach : reach + 1], 1)
    centre = centre if abs(scale - 1) > 0.01 or angle else centre.round()
    shares = ndimage.map_coordinates(mask.astype(float), sources + centre[:, None, None], order=1, mode="grid-constant")
    return np.asarray(shares >= min(0.5, shares.max()))


def _padded(mask: Mask, shape: Sequence[int]) -> Mask:
    return np.pad(mask, [((n - m) // 2,) for n, m in zip(shape, mask.shape, strict=True)])


def _representatives(tiles: Mask, flips: list[tuple[int, ...]], mu: float, nu: float) -> list[int]:
    """A greedy choice of the objects that can best stand for all."""
    rows = tiles.reshape(len(tiles), -1).astype(np.float32)
    shared = np.max(
        [np.flip(tiles, axes).reshape(len(tiles), -1).astype(np.float32) @ rows.T for axes in flips], axis=0
    )
    areas, chosen = rows.sum(axis=1), list[int]()
    savings, saved = 2 * shared - areas[:, None] - mu, np.zeros(len(tiles))
    while (gains := (savings - saved).clip(0).sum(axis=1) - nu * areas).max() > 0 or not chosen:
        chosen.append(int(gains.argmax()))
        saved = np.maximum(saved, savings[chosen[-1]])
    return chosen


def outlined(
    objects: Sequence[Sequence[Mask]],
    turns: int | None,
    scales: Sequence[float] | None,
    mirror: bool | None,
    mu: float | None,
    nu: float | None,
    seed: int,
) -> Posed:
    """`objects` has the masks of each image."""
    masks = [mask for some in objects for mask in some]
    if not masks:
        raise InputError(f"no outlined object is whole: each touches the border or has under {_LEAST_AREA} pixels")
    sizes = [np.array([diameter_of(mask) for mask in some]) for some in objects if some]
    typical = float(np.median(np.concatenate(sizes)))
    thickness = np.median(
        [2 * ndimage.distance_transform_edt(np.pad(mask, 1)).max() / diameter_of(mask) for mask in masks]
    )
    diameter, turned = min(typical, max(_WORKING_DIAMETER, _WORKING_WIDTH / float(thickness))), turns != 1
    mirror = turned if mirror is None else mirror
    some = np.sort(np.random.default_rng(seed).permutation(len(masks))[:_MOST_OBJECTS])
    shapes = [trimmed(_normalised(masks[j], diameter, turned)) for j in some]
    height, width = np.max([shape.shape for shape in shapes], axis=0).tolist()
    size = max(height, width) + 2
    require_memory(16 * len(shapes) * size**2, "the set of outlined objects")
    tiles, area = np.array([_padded(shape, (height + 2, width + 2)) for shape in shapes]), math.pi / 4 * diameter**2
    mu = round(0.25 * area, 1) if mu is None else mu
    nu = round(max(0.008 * len(shapes), 0.15), 2) if nu is None else nu
    flips = [(), *[(1, 2)] * turned, *[(2,)] * mirror, *[(1,)] * (turned and mirror)]
    start = np.array([_padded(tiles[j], (size, size)) for j in _representatives(tiles, flips, mu, nu)])

    sheet = Canvas(sorted(shapes, key=len), 2)
    if scales is None:  # sizes count within each image, as magnifications may differ
        least, greatest = np.log(np.quantile(np.concatenate([s / np.median(s) for s in sizes]), [0.05, 0.95]))
        steps = np.arange(round(least / math.log(_SCALE_STEP)), round(greatest / math.log(_SCALE_STEP)) + 1)
        scales = (_SCALE_STEP**steps).round(3).tolist()
    if turns is None:  # a step moves the tips by about the width
        turns = 4 * min(max(round(np.median([shape.shape[1] for shape in shapes]) ** 2 / area * 0.9), 6), 12)
    family: dict[str, Any] = {"turns": turns, "scales": scales, "mirror": bool(mirror), "outlined": True}
    middles = [np.median(some) for some in sizes if len(some) >= 3] or [typical]
    family["diameter"] = round(typical, 1) if max(middles) < 1.5 * min(middles) else None
    problem = LearningProblem(
        [sheet.view(sheet.worth, sheet.inner) > 0], start, mu, nu, 1 + turned, [1.0], mirror, grow=False, seed=seed
    )
    return Posed(problem, {"family": family, "zoom": typical / diameter})

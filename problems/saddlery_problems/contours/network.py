"""The trained edge detector: small convolutional networks that weigh the half-disc cues in their context.

They work at half the image's size. benchmarks/contour_networks.py fits them.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib import resources
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import expit

from saddlery_problems.contours.edges import CHANNELS, Cues, enlarged, halved
from saddlery_problems.contours.halfdiscs import Planes

NETWORKS, WIDTH = 4, 16
LAYERS = [(38, WIDTH, 1), *[(WIDTH, WIDTH, 3)] * 10, (WIDTH, 2, 1)]
"""The channels in and out, and the side of the kernel."""


@cache
def fitted(name: str) -> dict[str, Planes]:
    """The arrays in one of the package's files of weights."""
    with resources.files(__package__).joinpath(f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        return {key: values.astype(np.float32) for key, values in arrays.items()}


def network_input(lab: Planes, cues: Cues) -> Planes:
    """Channels last: Lab, its gradients, and by radius and channel each cue's greatest and mean orientation."""

    def summary(radius: int) -> Planes:
        planes = [reduce(cues[name, radius], axis=0) for name in CHANNELS for reduce in (np.max, np.mean)]
        return np.asarray(4 * np.sqrt(planes) - 1)

    colours = [(lab[0] - 50) / 20, *lab[1:] / 20]
    slopes = [np.hypot(ndimage.sobel(plane, 0), ndimage.sobel(plane, 1)) for plane in lab]
    slopes = [np.log1p(slope / unit) - 1 for slope, unit in zip(slopes, (4, 2, 2), strict=True)]
    fine = halved(np.stack([*colours, *slopes, *summary(3), *summary(5)]))
    return np.dstack([*fine, *summary(10), *(enlarged(plane, 2, fine.shape[1:]) for plane in summary(20))])


def forward(x: Any, layer: Callable[[int, Any], Any]) -> Any:
    """A U-Net of four levels, on NumPy or PyTorch arrays (images, rows, columns, channels). 8 divides the sides."""

    def blocks(planes: Any) -> Any:
        images, rows, columns, channels = planes.shape
        return planes.reshape(images, rows // 2, 2, columns // 2, 2, channels)

    levels = [layer(1, layer(0, x))]
    for k in 2, 4, 6:
        levels.append(layer(k + 1, layer(k, blocks(levels[-1]).sum(2).sum(3) / 4)))
    x = levels.pop()
    for k, finer in enumerate(reversed(levels), 8):
        x = layer(k, (blocks(finer) + x[:, :, None, :, None]).reshape(finer.shape))
    return layer(11, x)


def _layer(network: int, k: int, x: Planes) -> Planes:
    """A convolution, and except at the end a rectifier."""
    taps, bias = (fitted("networks")[f"{name}{k}"][network] for name in ("taps", "bias"))
    side, _, channels, _ = taps.shape
    padded = np.pad(x[0], ((side // 2,), (side // 2,), (0,)))
    strips = sliding_window_view(padded.reshape(len(padded), -1), side * channels, axis=1)[:, ::channels].copy()
    result = np.broadcast_to(bias, (*x.shape[:3], len(bias))).copy()
    for row in range(side):
        result += np.tensordot(strips[row : row + x.shape[1]], taps[row].reshape(-1, len(bias)), 1)
    return result if k == len(LAYERS) - 1 else np.maximum(result, 0, out=result)


def boundary_chances(x: Planes, shape: tuple[int, ...], networks: tuple[int, ...] = tuple(range(NETWORKS))) -> Planes:
    """Two planes of `shape`: the chance that a person draws a boundary here, and one between two large regions."""
    rows, columns, _ = x.shape
    padded = np.pad(x, ((0, -rows % 8), (0, -columns % 8), (0, 0)), "symmetric")[None]
    chances = []
    for network in networks:
        way = (-1) ** network  # every other one sees the mirror image, so that their errors differ more
        chances.append(expit(forward(padded[:, :, ::way], partial(_layer, network))[0, :, ::way]))
    mean = np.mean(chances, axis=0)[:rows, :columns]
    return np.stack([enlarged(mean[..., k], 2, shape) for k in range(2)]).clip(0, 1)

"""Seeded covering instances: a noisy foreground, its templates, mu and the true placements."""

from typing import NamedTuple

import numpy as np


class Scene(NamedTuple):
    foreground: np.ndarray
    templates: list[np.ndarray]
    mu: float
    truth: list[tuple[int, int, int]]


def disk(radius: int) -> np.ndarray:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return x * x + y * y <= radius * radius


def fish(length: float, angle: float) -> np.ndarray:
    """An asymmetric shape, so that a flipped or transposed template shows."""
    half = int(length * 0.55) + 1
    y, x = np.mgrid[-half : half + 1, -half : half + 1] / (length / 2)
    along = np.cos(angle) * x + np.sin(angle) * y
    across = np.cos(angle) * y - np.sin(angle) * x
    body = ((along - 0.25) / 0.75) ** 2 + (across / 0.3) ** 2 <= 1
    tail = (along < -0.35) & (along > -1) & (abs(across) < (-0.3 - along) / 2)
    return body | tail


def window(template: np.ndarray, row: int, col: int) -> tuple[slice, slice]:
    """The pixels under a template whose centre pixel, shape // 2, lies on (row, col)."""
    top, left = row - template.shape[0] // 2, col - template.shape[1] // 2
    return np.s_[top : top + template.shape[0], left : left + template.shape[1]]


def scatter(
    templates: list[np.ndarray],
    mu: float,
    size: int,
    count: int,
    seed: int,
    noise: float = 0.05,
    visible: float = 0.45,
) -> Scene:
    """Drop shapes so that each keeps `visible` of its area to itself, then flip pixels."""
    rng = np.random.default_rng(seed)
    depth = np.zeros((size, size), int)
    reach = max(t.shape[0] for t in templates)
    placed: list[tuple[int, int, int]] = []
    for _ in range(200 * count):
        if len(placed) == count:
            break
        k = int(rng.integers(len(templates)))
        half = templates[k].shape[0] // 2
        row, col = map(int, rng.integers(half, size - half, 2))
        depth[window(templates[k], row, col)] += templates[k]
        placed.append((k, row, col))
        near = (p for p in placed if abs(p[1] - row) < reach and abs(p[2] - col) < reach)
        if any((depth[window(templates[j], r, c)][templates[j]] == 1).mean() < visible for j, r, c in near):
            depth[window(templates[k], row, col)] -= templates[k]
            placed.pop()
    foreground = (depth > 0) ^ (rng.random(depth.shape) < noise)
    return Scene(foreground.astype(np.float32), templates, mu, placed)


def make(name: str, seed: int = 0) -> Scene:
    disks = [disk(r) for r in range(12, 21)]
    match name:
        case "small":
            return scatter([disk(r) for r in (8, 10, 12)], 30, 128, 20, seed)
        case "mid":
            return scatter([disk(r) for r in (10, 12, 14, 16)], 50, 256, 50, seed)
        case "disks":
            return scatter(disks, 60, 512, 150, seed)
        case "fish":
            shapes = [fish(n, a) for n in (50, 60, 72) for a in np.arange(24) * np.pi / 12]
            return scatter(shapes, 80, 384, 60, seed)
        case "dense":
            return scatter(disks, 30, 384, 200, seed, noise=0.1, visible=0.2)
        case "horse":
            from skimage.data import horse

            shape = np.rot90(~horse(), seed).astype(np.float32)
            return Scene(shape, [disk(r) for r in (3, 5, 8, 12, 18, 27, 40)], 20, [])
    raise ValueError(f"no scene named {name!r}")

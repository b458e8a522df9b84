"""Seeded sets of unlabelled scenes with planted shapes, and how well a dictionary recovers them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.signal import fftconvolve

from saddlery_problems.objects.shapes import variants
from scenes import disk, fish, scatter


class Planted(NamedTuple):
    shapes: list[np.ndarray]
    images: list[np.ndarray]
    options: dict


def blob(random: np.random.Generator, side: int, smoothness: float = 0.1) -> np.ndarray:
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    field = ndimage.gaussian_filter(random.normal(size=(side, side)), smoothness * side)
    labels, _ = ndimage.label(field / field.std() + 1.6 - 3.2 * (x * x + y * y) > 0)
    mask = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
    return mask if mask.mean() > 0.2 else blob(random, side, smoothness)


def standard(seed: int) -> list[np.ndarray]:
    """Four of a fish, a ring, a cross, an L and a triangle."""
    random, (y, x) = np.random.default_rng(seed), np.mgrid[-15:16, -15:16]
    arm = random.integers(3, 6)
    shapes = [
        fish(30, random.uniform(0, 2 * np.pi)),
        disk(13) & ~np.pad(disk(7), 6),
        (abs(x) < arm) | (abs(y) < arm),
        (x < 2 * arm - 15) | (y > 15 - 2 * arm),
        (abs(x) <= (y + 15) / 2) & (y < 12),
    ]
    return [shapes[i] for i in random.permutation(len(shapes))[:4]]


def planted(name: str, seed: int) -> Planted:
    random, (y, x) = np.random.default_rng([seed, 1]), np.mgrid[-15:16, -15:16]
    shapes, radius = [blob(random, 31) for _ in range(4)], np.hypot(x, y)
    side, count, images, noise, visible, options, pool = 192, 30, 6, 0.03, 0.6, {"size": 41}, None
    match name:
        case "standard":
            shapes = standard(seed)
        case "thin":
            shapes = [
                abs(radius - 13) < 1,
                abs(x) == abs(y),
                abs(y - 8 * np.sin(x / 5)) < 1.5,
                (abs(y) < 1) | (x < -13),
            ]
            shapes[1] = (abs(x - y) < 2) | (abs(x + y) < 2)
        case "similar":
            shapes = [radius <= 11, radius <= 13, np.hypot(x / 14, y / 10) <= 1, (abs(x) < 11) & (abs(y) < 11)]
        case "nested":
            top, middle, bottom, stem = y < -9, abs(y) < 3, y > 9, x < -9
            shapes = [stem, stem | bottom, stem | top | middle, stem | top | middle | bottom]
        case "split":
            shapes[0] = np.hypot(abs(x) - 9, y) < 6
            shapes[1] = (abs(x) < 3) & (abs(y + 6) > 2)
        case "rare":
            pool = shapes[:3] * 10 + shapes[3:]
        case "many":
            shapes, images = [blob(random, 31) for _ in range(12)], 10
        case "uneven":
            shapes = [blob(random, side) for side in (15, 21, 31, 41)]
            options = {"size": 45}
        case "noisy":
            noise = 0.15
        case "very noisy":
            noise = 0.25
        case "crowded":
            count, visible = 65, 0.4
        case "one image":
            images = 1
        case "small":
            shapes, side, options = [blob(random, 13, 0.13) for _ in range(4)], 96, {"size": 17}
        case "large":
            shapes, side, images, options = [blob(random, 81) for _ in range(4)], 500, 4, {"size": 100}
        case "loose size":
            options = {"size": 90}
        case "between pixels":
            shifts = [(down, across) for down in (-1 / 3, 0, 1 / 3) for across in (-1 / 3, 0, 1 / 3)]
            smooth = [ndimage.gaussian_filter(np.pad(shape, 2) * 1.0, 0.8) for shape in shapes]
            pool = [ndimage.shift(one, shift, order=1) > 0.5 for one in smooth for shift in shifts]
        case "turned" | "scaled":
            shapes, images, count = [fish(34, 0), shapes[0]], 3, 20
            scales = (0.8, 1, 1.25) if name == "scaled" else (1,)
            pool = [one for shape in shapes for one in variants(shape, 120, scales)]
            pool = [np.pad(one > 0, [((max(one.shape) - n) // 2,) for n in one.shape]) for one in pool]
            options |= {"turns": 24, "scales": scales}
    scenes = (scatter(pool or shapes, 0, side, count, 10 * seed + i, noise, visible) for i in range(images))
    return Planted(shapes, [scene.foreground for scene in scenes], options)


NAMES = (
    *("standard", "blobs", "thin", "similar", "nested", "split", "rare", "many", "uneven", "noisy", "very noisy"),
    *("crowded", "one image", "small", "large", "loose size", "between pixels", "turned", "scaled"),
)


def best_iou(a: np.ndarray, b: np.ndarray) -> float:
    """Over all shifts."""
    shared = np.rint(fftconvolve(a.astype(float), b[::-1, ::-1].astype(float))).max()
    return shared / (a.sum() + b.sum() - shared)


def worst_iou(shapes: list[np.ndarray], learned: list[np.ndarray]) -> float:
    return min(max((best_iou(shape, template) for template in learned), default=0) for shape in shapes)

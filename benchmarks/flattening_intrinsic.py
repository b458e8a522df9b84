"""Reflectance on generated scenes, against the input and colour Retinex: python benchmarks/flattening_intrinsic.py"""

import argparse
import itertools

import numpy as np
from scipy import fft, ndimage, spatial

from saddlery_problems.flattening import intrinsic
from tables import table

SHAPE = 240, 320
ROWS, COLUMNS = np.indices(SHAPE)
THRESHOLDS = list(itertools.product([0.005, 0.01, 0.02, 0.04, 0.08, 0.16], [0.015, 0.03, 0.06, 0.12, 0.24, np.inf]))


def colours(random: np.random.Generator, count: int) -> np.ndarray:
    """A fifth of them are grey."""
    drawn = random.uniform(0.15, 0.95, (count, 3))
    return np.where(random.random((count, 1)) < 0.2, drawn[:, :1], drawn)


def cells(random: np.random.Generator) -> np.ndarray:
    sites = random.random((random.integers(20, 60), 2)) * SHAPE
    return colours(random, len(sites))[spatial.KDTree(sites).query(np.dstack([ROWS, COLUMNS]))[1]]


def rectangles(random: np.random.Generator) -> np.ndarray:
    palette = colours(random, 12)
    reflectance = np.tile(palette[0], (*SHAPE, 1))
    for _ in range(40):
        (top, left), (height, width) = random.integers(-20, SHAPE), random.integers(25, 110, 2)
        reflectance[max(top, 0) : top + height, max(left, 0) : left + width] = random.choice(palette)
    return reflectance


def waves(random: np.random.Generator, width: float) -> np.ndarray:
    """From 0 to 1."""
    field = fft.ifft2(ndimage.fourier_gaussian(fft.fft2(random.normal(size=(512, 512))), width)).real[ROWS, COLUMNS]
    return (field - field.min()) / np.ptp(field)


def scene(kind: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit image and its reflectance. All but the clean ones are blurred by a lens and have sensor noise."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    reflectance = (cells if seed % 2 else rectangles)(random)
    shading = 0.3 + 0.7 * waves(random, random.uniform(20, 50))
    if kind == "grey":
        reflectance = reflectance[..., :1]
    if kind.endswith("shadows"):
        shade = (waves(random, 25) > 0.55).astype(float)
        shading *= 1 - 0.45 * ndimage.gaussian_filter(shade, 4 if kind == "soft shadows" else 0.3)
    if kind == "balls":
        light = np.array([*random.normal(0, 0.5, 2), 1])
        for colour in colours(random, 7):
            (row, column), radius = random.random(2) * SHAPE, random.uniform(25, 55)
            y, x = (ROWS - row) / radius, (COLUMNS - column) / radius
            inside = y**2 + x**2 < 1
            normal = np.dstack([y, x, np.sqrt(np.maximum(1 - y**2 - x**2, 0))])
            reflectance[inside] = colour
            shading[inside] = 0.2 + 0.75 * np.maximum(normal[inside] @ light / np.linalg.norm(light), 0)
    image = reflectance * shading[..., None]
    if kind != "clean":
        image, reflectance = (ndimage.gaussian_filter(a, 0.6, axes=(0, 1)) for a in (image, reflectance))
        image += random.normal(0, (4 if kind == "noisy" else 1) / 255, image.shape)
    return np.rint(255 * image.clip(0, 1)).astype(np.uint8), reflectance


KINDS = ["clean", "smooth light", "noisy", "soft shadows", "hard shadows", "balls", "grey"]


def error(estimate: np.ndarray, truth: np.ndarray) -> float:
    """The root mean square error at the best scale, over that of the truth."""
    estimate = estimate.astype(float)
    scale = np.vdot(estimate, truth) / np.vdot(estimate, estimate)
    return float(np.linalg.norm(scale * estimate - truth) / np.linalg.norm(truth))


def retinex(image: np.ndarray, chroma_threshold: float, brightness_threshold: float) -> np.ndarray:
    """A step in the logarithm is reflectance if its colour or its brightness passes a threshold."""
    logarithm, divergence = np.log(np.maximum(image, 1.0)), np.zeros(SHAPE)
    for axis in 0, 1:
        step = np.diff(logarithm, axis=axis)
        brightness = step.mean(axis=2)
        chroma = np.linalg.norm(step - brightness[..., None], axis=2)
        is_reflectance = (chroma > chroma_threshold) | (np.abs(brightness) > brightness_threshold)
        divergence += np.diff(np.where(is_reflectance, 0, brightness), axis=axis, prepend=0, append=0)
    eigenvalues = 2 * np.cos(np.pi * ROWS / SHAPE[0]) + 2 * np.cos(np.pi * COLUMNS / SHAPE[1]) - 4
    eigenvalues[0, 0] = np.inf
    return image / np.exp(fft.idctn(fft.dctn(divergence) / eigenvalues))[..., None]


def row(kind: str, seeds: range) -> list[str]:
    """Retinex gets the thresholds that are best on these very scenes."""
    scenes = [scene(kind, seed) for seed in seeds]
    unchanged = np.array([error(*pair) for pair in scenes])
    ours = np.array([error(intrinsic(image).reflectance, truth) for image, truth in scenes])
    tried = [[error(retinex(image, *thresholds), truth) for image, truth in scenes] for thresholds in THRESHOLDS]
    peer = np.array(min(tried, key=sum))
    passed = np.sum((ours <= unchanged / 2) & (ours < peer))
    return [kind, *(f"{errors.mean():.3f}" for errors in (unchanged, peer, ours)), f"{passed} of {len(scenes)}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=300, help="The first of the seeds.")
    parser.add_argument("--count", type=int, default=10, help="Scenes of each kind.")
    given = parser.parse_args()
    rows = [row(kind, range(given.seed, given.seed + given.count)) for kind in KINDS]
    table(["Scenes", "Input", "Colour Retinex", "`intrinsic`", "Half the input's and below Retinex's"], rows)

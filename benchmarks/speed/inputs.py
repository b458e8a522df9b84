"""Seeded inputs. A larger one holds more of the same content, at the same scale.

Libraries are imported where they are used, so that a timed process holds only what its own call needs.
"""

import math
from importlib import resources
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy

import scenes

GAPS = {"small": 1e-4, "mid": 1e-4, "disks": 1e-4, "fish": 1e-4, "dense": 1e-3, "horse": 1e-3}
PHOTOGRAPHS = "coffee.png", "astronaut.png", "motorcycle_left.png", "chelsea.png", "rocket.jpg", "ihc.png"
CROP = 160


def _shaped(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def _covering(scene: scenes.Scene, tol: float = 1e-4) -> SimpleNamespace:
    label = f"{_shaped(scene.foreground.shape)}, {len(scene.templates)} templates"
    return SimpleNamespace(label=label, tol=tol, **scene._asdict())


def named_scene(name: str, seed: int) -> SimpleNamespace:
    return _covering(scenes.make(name, seed), GAPS[name])


def disks(side: int, seed: int) -> SimpleNamespace:
    """As the scene `disks`, which has 150 in a square of 512."""
    return _covering(scenes.scatter(list(map(scenes.disk, range(12, 21))), 60, side, 150 * side**2 // 512**2, seed))


def ellipses(size: tuple[int, int], seed: int) -> SimpleNamespace:
    """Discs of radius 12 to 20 and then longer shapes, one for each 4,000 pixels, with 3% of the pixels flipped."""
    from skimage.draw import ellipse

    (side, count), random = size, np.random.default_rng(seed)
    templates, f = [np.zeros((45, 45), bool) for _ in range(count)], np.zeros((side + 44, side + 44), bool)
    for k, template in enumerate(templates):
        radii, angle = ((12 + k,) * 2, 0) if k < 9 else ((random.uniform(15, 22), random.uniform(8, 12)), k)
        template[ellipse(22, 22, *radii, rotation=angle)] = True
    for k, row, column in random.integers([count, side, side], size=(side**2 // 4000, 3)):
        f[row : row + 45, column : column + 45] |= templates[k]
    for row in f:
        row ^= random.random(len(row)) < 0.03
    return _covering(scenes.Scene(f[22:-22, 22:-22].view(np.uint8), templates, 60, []))


def balls(shape: tuple[int, ...], seed: int) -> SimpleNamespace:
    """Noisy balls of uneven brightness, whose centres may be as close as 0.6 of the sum of their radii."""
    diameter, room = (28, 2100) if len(shape) == 2 else (22, 24_000)
    random, centres, radii = np.random.default_rng(seed), np.empty((0, len(shape))), np.empty(0)
    image, labels, depth = np.zeros(shape, np.float32), np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    while len(radii) < math.prod(shape) / room:
        radius = diameter / 2 * random.uniform(0.8, 1.2)
        centre = random.uniform(radius + 1, np.subtract(shape, radius + 2))
        if (np.linalg.norm(centres - centre, axis=1) < 0.6 * (radii + radius)).any():
            continue
        centres, radii = np.vstack([centres, centre]), np.append(radii, radius)
        window = tuple(slice(int(at - radius), int(at + radius) + 2) for at in centre)
        inside = 1 - np.sqrt(sum((axis - at) ** 2 for axis, at in zip(np.ogrid[window], centre, strict=True))) / radius
        labels[window][inside > depth[window]] = len(radii)
        depth[window] = np.maximum(depth[window], inside)
        image[window] = np.maximum(image[window], (inside > 0) * random.uniform(0.6, 1))
    noisy = scipy.ndimage.gaussian_filter(image, 0.8) + 0.1 * random.standard_normal(shape, np.float32)
    image, label = np.clip(50 + 150 * noisy, 0, 255).astype(np.uint8), f"{_shaped(shape)}, {len(radii):,} objects"
    return SimpleNamespace(label=label, image=image, truth=labels.astype(np.uint16), diameter=diameter)


def planted(count: int, seed: int) -> SimpleNamespace:
    from learning_scenes import standard

    shapes = standard(seed)
    images = [scenes.scatter(shapes, 0, 192, 30, 100 * seed + i, 0.03, 0.6).foreground for i in range(count)]
    return SimpleNamespace(label=f"{count} of 192 x 192", images=images, shapes=shapes)


def mosaic(shape: tuple[int, int], seed: int) -> SimpleNamespace:
    """Crops from random places of six photographs, in turn, each turned at random."""
    from PIL import Image

    random, folder = np.random.default_rng(seed), resources.files("skimage.data")
    photographs = [np.asarray(Image.open(folder / name).convert("RGB")) for name in PHOTOGRAPHS]

    def crop(number: int) -> np.ndarray:
        photograph = photographs[number % len(photographs)]
        top, left = random.integers(np.subtract(photograph.shape[:2], CROP))
        return np.rot90(photograph[top : top + CROP, left : left + CROP], random.integers(4))

    rows, columns = (math.ceil(n / CROP) for n in shape)
    image = np.vstack([np.hstack([crop(row * columns + n) for n in range(columns)]) for row in range(rows)])
    return SimpleNamespace(label=_shaped(shape), image=image[: shape[0], : shape[1]].copy())


def noisy(shape: tuple[int, int], seed: int) -> SimpleNamespace:
    grey = mosaic(shape, seed).image.mean(axis=2) / 255
    image = grey + np.random.default_rng(seed).normal(0, 0.1, shape)
    return SimpleNamespace(label=_shaped(shape), image=image.astype(np.float32), weight=0.1)


def blurred(shape: tuple[int, int], seed: int) -> SimpleNamespace:
    grey, sigma, offsets = mosaic(shape, seed).image.mean(axis=2) / 255, 1.5, np.arange(-5, 6)
    image = scipy.ndimage.gaussian_filter(grey, sigma) + np.random.default_rng(seed).normal(0, 0.02, shape)
    kernel = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * sigma**2))
    return SimpleNamespace(
        label=_shaped(shape), image=image.astype(np.float32), weight=0.002, sigma=sigma, kernel=kernel
    )


def clusters(count: int, seed: int) -> SimpleNamespace:
    """The graph of ten neighbours among points from eight Gaussians in ten dimensions."""
    from sklearn import datasets, neighbors

    points, truth = datasets.make_blobs(count, 10, centers=8, cluster_std=3, random_state=seed)
    graph = neighbors.kneighbors_graph(points, 10)
    return SimpleNamespace(label=f"{count:,} nodes", graph=(graph + graph.T) / 2, truth=truth, k=8)


def regression(shape: tuple[int, int], seed: int) -> SimpleNamespace:
    random = np.random.default_rng(seed)
    A, count = random.normal(size=shape), shape[0] // 10
    b = A[:, :count] @ random.normal(size=count) + random.normal(0, 0.5, len(A))
    return SimpleNamespace(label=_shaped(shape), A=A, b=b, weight=0.1 * np.abs(b @ A).max())


def saved(array: np.ndarray, path: Path) -> str:
    """Write a TIFF as it is, or a PNG in 8 bits. A PNG of other numbers is a mask."""
    import tifffile
    from PIL import Image

    if path.suffix == ".tif":
        tifffile.imwrite(path, array, photometric="minisblack")
    else:
        Image.fromarray(array if array.dtype == np.uint8 else np.uint8(255 * array)).save(path, compress_level=1)
    return str(path)

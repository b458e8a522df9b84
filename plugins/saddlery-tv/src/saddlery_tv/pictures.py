"""From image files to the problems' arrays, and back."""

import math
from importlib import resources
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, real_array
from saddlery.cli import Outputs
from saddlery_problems import read_single


def sample_path(name: str) -> Path:
    return Path(str(resources.files("skimage.data") / f"{name}.png"))


def read_channels(path: Path) -> tuple[Floats, float]:
    """Shaped (channels, rows, columns), in the file's own units, and the file's full scale."""
    picture = read_single(path)
    return real_array(np.moveaxis(picture.pixels, -1, 0), str(path)), picture.white


def noise_level(f: Floats) -> float:
    """The noise's standard deviation, from the median of the finest diagonal detail. At least 1/1000 of the range."""
    detail = np.abs(np.diff(np.diff(f, axis=-1), axis=-2)) / 2
    found = float(np.median(detail)) / 0.6745 if detail.size else 0.0
    return max(found, float(np.ptp(f)) / 1000) or 1.0


def gaussian(sigma: float) -> Floats:
    offsets = np.arange(-(reach := math.ceil(3 * sigma)), reach + 1)
    line = np.exp(-((offsets / sigma) ** 2) / 2)
    return np.outer(line, line)


def display_range(f: Floats, white: float) -> tuple[float, float]:
    """Black and white: those of a unit image or one of up to 8 bits if it is one, and otherwise its extremes."""
    low, high = float(f.min()), float(f.max())
    if low >= 0 and high <= 255 and np.array_equal(f, f.round()) and high > 1:
        return 0.0, white if high <= white < 255 else 255.0
    return (0.0, 1.0) if low >= 0 and 0.5 < high <= 1 else (low, high if high > low else low + 1)


def _as_saved(channels: Floats) -> Floats:
    return channels[0] if len(channels) == 1 else np.moveaxis(channels, 0, -1)


def _eight_bits(x: Floats, shown: tuple[float, float]) -> Floats:
    return np.asarray(np.clip((x - shown[0]) * (255 / (shown[1] - shown[0])), 0, 255).round(), np.uint8)


def write_restored(
    problem: SaddleProblem, result: Result, outputs: Outputs, task: str, weight: float, shown: tuple[float, float]
) -> None:
    x = _as_saved(result.x)
    Image.fromarray(_eight_bits(x, shown)).save(outputs.path("picture", f".{task}.png"), compress_level=3)
    photometric = "rgb" if x.ndim == 3 else "minisblack"
    tifffile.imwrite(outputs.path("values", f".{task}.tif"), x.astype(np.float32), photometric=photometric)
    outputs.facts["weight"] = weight
    outputs.lines.append(f"settings     --weight {weight:.4g}")


def write_mask(
    problem: SaddleProblem, result: Result, outputs: Outputs, weight: float, means: tuple[float, float]
) -> None:
    mask = result.x > 0.5
    Image.fromarray(mask.astype(np.uint8) * 255).save(outputs.path("mask", ".mask.png"))
    outputs.facts.update(weight=weight, means=means, share=mask.mean())
    outputs.lines.append(f"{mask.mean():.1%} of the pixels are in the white phase")
    outputs.lines.append(f"settings     --weight {weight:.4g} --means {means[0]:.4g} {means[1]:.4g}")

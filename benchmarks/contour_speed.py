"""Times the half-disc histograms and `hierarchy`, with peak memory: python benchmarks/contour_speed.py"""

import resource
import statistics
import timeit
from functools import partial

import numpy as np
from PIL import Image
from scipy import fft
from skimage import data

from saddlery_problems.contours.edges import local_cues
from saddlery_problems.contours.halfdiscs import ANGLES, device_of, half_disc_distances
from saddlery_problems.contours.hierarchies import hierarchy
from saddlery_problems.contours.methods import METHODS
from saddlery_problems.contours.textons import TEXTONS, textons
from saddlery_problems.embedding.photos import photo_of


def by_convolution(histograms: np.ndarray, radius: int) -> np.ndarray:
    """The usual way: filter each bin with the disc, and with the difference of its halves in each orientation."""
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    disc = np.float32((np.hypot(y, x) <= radius) & (np.hypot(y, x) > 0))
    padded = np.pad(histograms, ((0,), (radius,), (radius,)), "symmetric")
    shape = [fft.next_fast_len(n, real=True) for n in padded.shape[1:]]
    spectra = fft.rfft2(padded, shape)

    def filtered(taps: np.ndarray) -> np.ndarray:
        whole = fft.irfft2(spectra * fft.rfft2(np.float32(taps), shape), shape)
        return whole[:, 2 * radius : padded.shape[1], 2 * radius : padded.shape[2]]

    inverse = 1 / np.maximum(filtered(disc), 1e-3)
    halves = (disc * np.sign(np.round(y * np.cos(angle) - x * np.sin(angle), 9)) for angle in ANGLES)
    return np.array([(filtered(half) ** 2 * inverse).sum(axis=0) for half in halves]) / disc.sum()


def report(name: str, work: partial, times: int = 3) -> None:
    seconds = statistics.median(timeit.repeat(work, number=1, repeat=times))
    print(f"{name:40} {seconds:6.2f} s, peak so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def photograph(columns: int, rows: int) -> np.ndarray:
    return np.asarray(Image.fromarray(data.coffee()).resize((columns, rows)))


if __name__ == "__main__":
    image = photograph(481, 321)
    for method in METHODS:
        report(f"481 x 321, {method}", partial(hierarchy, image, method))
    for size in (20_000, 30), (4000, 3000):
        report(f"{size[0]} x {size[1]}", partial(hierarchy, photograph(*size)), 1)
    lab, device = photo_of(image).lab(), device_of("opencl")
    histograms = np.eye(TEXTONS, dtype=np.float32).take(texture := textons(lab[0]), axis=1)
    assert np.allclose(by_convolution(histograms, 5), half_disc_distances(histograms, 5), atol=1e-4)
    report("64 bins at radius 5, by FFT", partial(by_convolution, histograms, 5))
    for name, where in ("host", None), ("OpenCL", device):
        report(f"64 bins at radius 5, {name}", partial(half_disc_distances, histograms, 5, where))
        report(f"all 16 cues, {name}", partial(local_cues, lab, texture, where))

"""Textons: each pixel's nearest among 64 typical responses to a bank of filters, found in the image itself."""

from functools import cache

import numpy as np
from scipy import fft

from saddlery.arrays import Floats, Indices
from saddlery_problems.contours.halfdiscs import ANGLES, Planes

TEXTONS = 64
_REACH = 9
_SAMPLES, _ROUNDS = 6000, 8


def _filters(sigma: float) -> list[Floats]:
    """Second derivatives of a Gaussian three times as long as wide, their Hilbert pairs, and a centre-surround."""
    rows, columns = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1] / sigma
    t = np.linspace(-24, 24, 1025)
    profile = fft.ifft(fft.fft((t**2 - 1) * np.exp(-(t**2) / 2)) * (1 + np.sign(fft.fftfreq(len(t)))))
    filters = []
    for sine, cosine in zip(np.sin(ANGLES), np.cos(ANGLES), strict=True):
        along, across = rows * sine + columns * cosine, rows * cosine - columns * sine
        pair = np.interp(3 * across, t, profile) * np.exp(-(along**2) / 2)
        filters += [pair.real, pair.imag]
    squared = rows**2 + columns**2
    return [*filters, 3 * np.exp(-1.5 * squared) - np.exp(-squared / 2)]


@cache
def _bank() -> Planes:
    bank = np.array(_filters(2) + _filters(2 * np.sqrt(2)))
    bank -= bank.mean(axis=(1, 2), keepdims=True)
    return np.asarray(bank / np.abs(bank).sum(axis=(1, 2), keepdims=True), np.float32)


def _nearest(points: Planes, centres: Planes) -> Indices:
    closeness = points @ centres.T
    closeness -= (centres**2).sum(axis=1) / 2
    return np.asarray(closeness.argmax(axis=1))


def textons(lightness: Planes) -> Indices:
    """A label below `TEXTONS` for each pixel."""
    size = 2 * _REACH + 1
    padded = np.pad(lightness - lightness.mean(), _REACH, "symmetric")
    shape = [fft.next_fast_len(n, real=True) for n in padded.shape]
    spectrum = fft.rfft2(padded, shape)
    responses = np.empty((len(_bank()), *lightness.shape), np.float32)
    for response, taps in zip(responses, _bank(), strict=True):
        transfer = fft.fft(fft.rfft(taps, shape[1]), shape[0], axis=0)
        response[...] = fft.irfft2(spectrum * transfer, shape)[size - 1 : len(padded), size - 1 : padded.shape[1]]
    points = responses.reshape(len(responses), -1).T.round(2)  # or rounding errors would be a flat area's texture
    sample = points[np.random.default_rng(0).integers(len(points), size=_SAMPLES)]
    centres = sample[:TEXTONS].copy()
    for _ in range(_ROUNDS):
        members = np.eye(TEXTONS, dtype=np.float32)[_nearest(sample, centres)]
        counts = members.sum(axis=0)[:, None]
        np.divide(members.T @ sample, counts, out=centres, where=counts > 0)
    blocks = np.array_split(points, len(points) // 4096 + 1)
    return np.concatenate([_nearest(block, centres) for block in blocks]).reshape(lightness.shape)

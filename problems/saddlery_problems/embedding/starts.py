"""The published start: a Gaussian mixture of the colours, with half of its components in each channel."""

import warnings

import numpy as np
from scipy import ndimage
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from saddlery.arrays import Floats
from saddlery_problems.embedding.photos import Planes

_COMPONENTS, _MOST_SAMPLES = 16, 2000


def posteriors(colours: Floats, seed: int) -> Floats:
    """For each row of Lab colours, its share in each of 16 components, the heaviest first."""
    sample = colours[np.random.default_rng(seed).permutation(len(colours))[:_MOST_SAMPLES]]
    sample = np.resize(sample, (max(len(sample), _COMPONENTS), colours.shape[1])).astype(float)
    mixture = GaussianMixture(_COMPONENTS, reg_covar=1, max_iter=4, init_params="k-means++", random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a rough fit starts as well
        mixture.fit(sample)
    return np.asarray(mixture.predict_proba(colours)[:, np.argsort(-mixture.weights_)])


def channels_of(shares: Floats, dim: int) -> Floats:
    """Channel c sums the components whose bit c is 0. Channels after the fourth take the parity of several bits.

    There are 15 such sums; the problem completes any further channel.
    """
    masks = sorted(range(1, _COMPONENTS), key=int.bit_count)[:dim] + [0] * (dim - _COMPONENTS + 1)
    return np.asarray(shares @ (1.0 - np.bitwise_count(np.arange(_COMPONENTS)[:, None] & np.array(masks)) % 2))


def mixture_start(lab: Planes, dim: int = 4, seed: int = 0) -> Floats:
    """On pixels, shaped (rows, columns, dim)."""
    colours = ndimage.gaussian_filter(lab, (0, 1, 1)).reshape(len(lab), -1).T
    channels = channels_of(posteriors(colours, seed), dim).reshape(*lab.shape[1:], dim)
    return np.asarray(ndimage.gaussian_filter(channels, (2, 2, 0)))

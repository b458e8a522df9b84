"""Where the embedding of an image begins: at sums of the components of a Gaussian mixture of its colours."""

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from saddlery.arrays import Floats
from saddlery_problems.embedding.mosaics import Mosaic
from saddlery_problems.embedding.photos import Planes

_COMPONENTS, _MOST_SAMPLES, _ITERATIONS = 16, 2000, 5


def _nearest_seeds(sample: Floats, rng: np.random.Generator) -> Floats:
    """Each row's nearest among centres drawn as in k-means++, as a row of the identity."""
    squares = [np.square(sample - sample[0]).sum(axis=1)]
    nearest = squares[0] + 1e-9
    for _ in range(_COMPONENTS - 1):
        squares.append(np.square(sample - sample[rng.choice(len(sample), p=nearest / nearest.sum())]).sum(axis=1))
        nearest = np.minimum(nearest, squares[-1] + 1e-9)
    return np.asarray(np.eye(_COMPONENTS)[np.argmin(squares, axis=0)])


def _monomials(colours: Floats) -> Floats:
    """1, x and x xᵀ, in which a Gaussian's moments and its log density are both linear."""
    products = (colours[:, :, None] * colours[:, None]).reshape(len(colours), -1)
    return np.column_stack([np.ones(len(colours)), colours, products])


def _log_densities(moments: Floats, d: int) -> Floats:
    """Each component's coefficients of the monomials, from its sums of them. Unit noise keeps it wide."""
    sizes = moments[:, 0] + 1e-9
    means = moments[:, 1 : d + 1] / sizes[:, None]
    squares = moments[:, d + 1 :].reshape(-1, d, d) / sizes[:, None, None]
    precisions = np.linalg.inv(squares - means[:, :, None] * means[:, None] + np.eye(d))
    slopes = np.einsum("kij,kj->ki", precisions, means)
    constants = np.log(sizes) + (np.linalg.slogdet(precisions)[1] - (slopes * means).sum(axis=1)) / 2
    return np.column_stack([constants, slopes, -precisions.reshape(-1, d * d) / 2])


def posteriors(colours: Floats, seed: int) -> Floats:
    """For each row of Lab colours, its share in each of 16 full-covariance Gaussians, the heaviest first.

    scikit-learn's mixture takes a second to import and ten times as long to fit.
    """
    rng, colours = np.random.default_rng(seed), colours.astype(float)
    sample = colours[rng.permutation(len(colours))[:_MOST_SAMPLES]]
    shares, terms = _nearest_seeds(sample, rng), _monomials(sample)
    for _ in range(_ITERATIONS):
        densities = _log_densities(shares.T @ terms, colours.shape[1])
        shares = softmax(terms @ densities.T, axis=1)
    return np.asarray(softmax(_monomials(colours) @ densities[np.argsort(-shares.sum(axis=0))].T, axis=1))


def channels_of(shares: Floats, dim: int) -> Floats:
    """Channel c sums the components whose bit c is 0. Channels after the fourth take the parity of several bits.

    There are 15 such sums; the problem completes any further channel.
    """
    masks = sorted(range(1, _COMPONENTS), key=int.bit_count)[:dim] + [0] * (dim - _COMPONENTS + 1)
    return np.asarray(shares @ (1.0 - np.bitwise_count(np.arange(_COMPONENTS)[:, None] & np.array(masks)) % 2))


def principal_channels(shares: Floats, mosaic: Mosaic, passage: Floats, dim: int) -> Floats:
    """The mixes of components that differ most between regions, found after blurring them within the borders.

    The published sums can give two regions the same code, and they are then never told apart.
    """
    blur, blurred = mosaic.averaging(mosaic.borders[2] * passage, np.sqrt(mosaic.areas) / 5), shares
    for _ in range(20):
        blurred = blur @ blurred
    axes = np.linalg.eigh(np.cov(blurred.T, aweights=mosaic.areas, bias=True))[1][:, ::-1]
    return np.asarray(shares @ axes @ np.eye(_COMPONENTS, dim))


def mixture_start(lab: Planes, dim: int = 4, seed: int = 0) -> Floats:
    """On pixels, shaped (rows, columns, dim)."""
    colours = ndimage.gaussian_filter(lab, (0, 1, 1)).reshape(len(lab), -1).T
    channels = channels_of(posteriors(colours, seed), dim).reshape(*lab.shape[1:], dim)
    return np.asarray(ndimage.gaussian_filter(channels, (2, 2, 0)))

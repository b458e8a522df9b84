"""From a flattened image to its shading: one reflectance for each superpixel, under light that changes smoothly."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu
from skimage.segmentation import felzenszwalb

from saddlery.arrays import Floats
from saddlery.threads import single_threaded
from saddlery_problems.flattening.borders import (
    DARK,
    Borders,
    below,
    blurred_sums,
    calmness,
    hue_drift,
    measure_borders,
    sums_by,
    votes,
)


def _reflectances(borders: Borders, cast: Floats, brightness: Floats, areas: Floats) -> Floats:
    """The logarithms that best follow the borders' votes. Reweighting overrules a vote that stands alone.

    Each is also anchored where its superpixel would have the usual light, as firmly as the borders disagree.
    """
    count = len(borders.jump)
    places = np.tile(np.arange(count), 2), np.concatenate([borders.first, borders.second])
    D = sparse.csr_array((np.repeat([-1.0, 1.0], count), places), shape=(count, len(areas)))
    targets = np.array([borders.jump, np.zeros(count)])
    weights, anchor = cast * [[1], [1.5]], 1e-4 * areas  # a head start, since a shadow must move as a whole
    for _ in range(7):
        system = sparse.csc_array(D.T @ (D * weights.sum(axis=0)[:, None]) + sparse.diags_array(anchor))
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        reflectances: Floats = factors.solve(D.T @ (weights * targets).sum(axis=0) + anchor * brightness)
        misfit, light = (D @ reflectances - targets) ** 2, brightness - reflectances
        weights = (cast + 0.02 * cast.sum(axis=0)) / (1 + misfit / 0.04**2)
        glare = np.maximum(light - np.average(light, weights=areas), 0)  # deep shade is common, and this is not
        anchor = areas * (1e-8 + 0.03 * np.average(misfit.min(axis=0), weights=borders.length)) / below(glare, 0.4)
    return reflectances


@single_threaded()
def log_shading(planes: Floats, flat: Floats, opacity: Floats | None = None) -> Floats:
    """The logarithm of a grey shading, up to a constant. `flat` is the flattened form of `planes`."""
    visible = 1.0 if opacity is None else opacity > 0
    planes, flat = np.maximum(planes * visible, DARK), np.maximum(flat * visible, DARK)
    brightness = planes.mean(axis=0)
    logarithm, calm = np.log(brightness), calmness(planes) * below(0.01 / brightness, 1) + 1e-4
    # A share of the image itself brings back faint edges that flattening closed.
    labels = felzenszwalb(np.sqrt(0.7 * flat + 0.3 * planes), 0.7, 0, 30, channel_axis=0).astype(np.intp)
    colours = sums_by(labels, planes * calm) / sums_by(labels, calm[None])
    borders, areas = measure_borders(labels, planes, calm), np.bincount(labels.ravel()).astype(float)
    if not len(borders.jump):
        return np.asarray(logarithm)
    cast = votes(borders, colours, hue_drift(planes))
    reflectance = _reflectances(borders, cast, np.log(colours.mean(axis=0)), areas)[labels]
    shading = logarithm - reflectance

    # Pixels that mix two reflectances, those too dark to tell, and highlights take the light from around them.
    trust = np.maximum(calm, below(ndimage.morphological_gradient(reflectance, 5), 0.03))
    trust *= below(0.06 / np.minimum(brightness, colours.mean(axis=0)[labels]), 1)
    trust *= below(np.maximum(shading - np.quantile(shading, 0.9), 0), 0.5) ** 2
    trust = ndimage.grey_opening(trust, 3)  # a lone trusted pixel would spread into a blot
    total, weight = blurred_sums(shading, trust**2, 1.5) + 0.05 * blurred_sums(shading, trust**2, 6)
    around = (total + 1e-5 * np.median(shading)) / (weight + 1e-5)
    return np.asarray(around + (shading - around) * np.maximum(trust, below(shading - around, 0.07)))

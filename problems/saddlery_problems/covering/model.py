"""Equation 13 of Breitenreicher, Lellmann and Schnörr as a saddle-point problem.

With f the foreground and A the template bank, it is the minimum over x in [0, 1] of

    mu sum(x) + sum(f max(0, 1 - Ax) + (1 - f) Ax).

The paper's dual variable v in [0, 1] leaves a cost for every column, mu + Aᵀ(1 - f). In terms of
u = 1 - f - f v, between 1 - 2f and 1 - f, every column costs mu, so no array of all columns is needed:

    mu sum(x) + <Ax, u> - sum(u - (1 - f)).
"""

import sys
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from saddlery import InputError, SaddleProblem
from saddlery.arrays import Floats, frozen, real_array, require_memory
from saddlery.functions import Linear
from saddlery.operators import TemplateBank
from saddlery_problems import limits

BYTES_A_PIXEL = 100


def require_unit_range(values: Floats, name: str) -> None:
    if values.min() < 0 or values.max() > 1:
        raise InputError(f"{name} must lie in [0, 1], but runs from {values.min():.9g} to {values.max():.9g}")


def checked_foreground(foreground: ArrayLike) -> Floats:
    require_memory(BYTES_A_PIXEL * getattr(foreground, "size", 0), "the foreground")
    f = real_array(foreground, "the foreground")
    if f.ndim != 2 or not f.size:
        raise InputError(f"the foreground must be 2-D and not empty, but its shape is {f.shape}")
    require_unit_range(f, "the foreground")
    return f


def covering_problem(foreground: ArrayLike, templates: Iterable[ArrayLike], mu: float) -> SaddleProblem:
    """The relaxed covering problem. Its x is indexed by template, row and column; its dual variable is u."""
    return problem_on(checked_foreground(foreground), templates, mu)


def problem_on(f: Floats, templates: Iterable[ArrayLike], mu: float, background: Floats | None = None) -> SaddleProblem:
    """`covering_problem` for a foreground that is already checked. `background` takes the place of 1 - f."""
    limits.MU.require(mu, "mu")
    bank = TemplateBank(templates, f.shape)
    for k, template in enumerate(bank.templates):
        require_unit_range(template, f"template {k}")
    background = frozen(1 - f) if background is None else background
    # At the optimum v spreads about mu over each object. From a little above that, only good fits look helpful.
    v0 = min(1.0, 0.2 + mu / max(np.median(bank.areas), 1))
    h = Linear(1.0, frozen(background - f), background, constant=-background.mean())  # only its sum counts
    return SaddleProblem(Linear(float(mu), 0.0, 1.0), bank, h, v0=frozen(background - v0 * f))


def paper_dual(f: Floats, u: Floats) -> Floats:
    """The paper's v for our u. It is free where f is zero, and taken as zero."""
    v: Floats = (1 - f - u).clip(0, f)
    v /= np.maximum(f, sys.float_info.min)
    return v

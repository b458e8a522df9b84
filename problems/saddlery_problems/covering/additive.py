"""Equation 3, mu sum(x) + |Ax - f|², with x in [0, 1]. Templates add up, so an overlap counts as an error."""

from dataclasses import replace

import numpy as np

from saddlery import SaddleProblem
from saddlery.arrays import Floats, Indices
from saddlery.functions import Conjugate, SquaredL2
from saddlery.operators import TemplateBank
from saddlery_problems.covering.atoms import Atoms
from saddlery_problems.covering.flips import round_by_flips


def additive_problem(f: Floats, union: SaddleProblem) -> SaddleProblem:
    """Equation 13's problem with the other data term. At the optimum its dual variable is 2 (Ax - f)."""
    return replace(union, h=Conjugate(SquaredL2(2.0, f)), v0=None)


def _loss(foreground: Floats, background: Floats, values: Floats) -> float:
    """Less the constant sum(f²), which atoms do not know."""
    depth = values.sum(axis=1)
    return float(depth @ ((foreground + background) * depth - 2 * foreground))


def round_additive(f: Floats, bank: TemplateBank, mu: float, columns: Indices, x: Floats) -> tuple[Indices, float]:
    """The best 0/1 choice found among `columns`, whose relaxed values are `x`, and its objective."""
    most = max(500, int(20 * f.size / max(bank.areas.mean(), 1)))  # a solver can leave a little on every column
    largest = np.argsort(-x, kind="stable")[:most]
    columns, x = columns[largest], x[largest]
    chosen, objective = round_by_flips(Atoms.of(f, bank, columns), mu, _loss, x)
    return columns[chosen], objective + float(np.sum(f**2))

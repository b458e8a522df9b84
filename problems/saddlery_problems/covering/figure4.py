"""The scene of the paper's Figure 4: a circle, four squares that overlap it, and noise."""

from typing import NamedTuple

import numpy as np

from saddlery import SaddleProblem
from saddlery.arrays import Floats, Indices
from saddlery.operators import TemplateBank
from saddlery_problems.covering.model import covering_problem


class Scene(NamedTuple):
    foreground: Floats
    templates: list[Floats]
    mu: float
    placements: Indices


def figure4(seed: int = 0) -> Scene:
    """64 by 64 pixels, a tenth of them flipped."""
    rows, columns = np.ogrid[-15:16, -15:16]
    templates = [(np.hypot(rows, columns) <= 15).astype(float), np.ones((17, 17))]
    placements = np.array([(0, 32, 32), (1, 19, 19), (1, 19, 45), (1, 45, 19), (1, 45, 45)])
    bank = TemplateBank(templates, (64, 64))
    depth = bank.restrict(np.ravel_multi_index(placements.T, bank.input_shape)).apply(np.ones(5))
    flipped = np.random.default_rng(seed).random(depth.shape) < 0.1
    return Scene(((depth > 0) ^ flipped).astype(float), templates, 30.0, placements)


def figure4_problem(seed: int = 0) -> SaddleProblem:
    return covering_problem(*figure4(seed)[:3])

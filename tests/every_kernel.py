"""Runs each kernel that Saddlery ships, those of the problems included."""

import re
from pathlib import Path
from unittest import mock

import numpy as np

from saddlery_backends.kernels.trial import disagreement
from saddlery_problems.contours.halfdiscs import half_disc_distances

SOURCES = [path for root in ("backends", "problems") for path in (Path(__file__).parents[1] / root).rglob("*.cl")]


def faults_in_every_kernel(backend, width=259):
    """Wrong answers, and kernels that were not reached."""
    histograms = np.float32(np.random.default_rng(0).dirichlet([0.3] * 3, (7, width)).transpose(2, 0, 1))
    with mock.patch.object(backend.device, "launch", wraps=backend.device.launch) as launch:
        wrong, distances = disagreement(backend, width), half_disc_distances(histograms, 3, backend.device)
    if not np.allclose(distances, half_disc_distances(histograms, 3), 1e-4, 1e-4):
        wrong = wrong or "half discs"
    if wrong:
        return [f"a wrong answer for {wrong}"]
    launched = [call.args[:2] for call in launch.call_args_list]
    return [
        f"{name} of {path.name} was never run"
        for path in SOURCES
        for head, name in re.findall(r"(kernel void (\w+)\(.{12})", path.read_text("utf-8"))
        if not any(name == used and head in source for source, used in launched)
    ]

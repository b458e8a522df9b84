"""Registers the problems, their commands, and the solver for deblurring."""

from collections.abc import Callable
from typing import Any

import click

import saddlery
from saddlery_tv.commands import deblur, denoise, two_phase


def noisy_camera() -> "saddlery.SaddleProblem":
    """A sample for `saddlery compare`."""
    import numpy as np

    from saddlery_tv import pictures, problems

    clean = pictures.read_channels(pictures.sample_path("camera"))[0][0] / 255
    return problems.denoising(clean + np.random.default_rng(0).normal(0, 0.1, clean.shape), 0.1)


@saddlery.hookimpl
def saddlery_problems() -> dict[str, Callable[..., "saddlery.SaddleProblem"]]:
    from saddlery_tv.problems import deblurring, denoising, segmentation

    return {"denoising": denoising, "deblurring": deblurring, "two-phase": segmentation, "noisy-camera": noisy_camera}


@saddlery.hookimpl
def saddlery_solvers() -> dict[str, Any]:
    from saddlery_tv.solver import Relaxed

    return {"relaxed": Relaxed()}


@saddlery.hookimpl
def saddlery_commands() -> dict[str, click.Command]:
    return {"denoise": denoise, "deblur": deblur, "two-phase": two_phase}

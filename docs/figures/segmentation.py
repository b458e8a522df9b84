"""Draws segmentation.jpg and sparsity.jpg, from photographs that scikit-image ships."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data

from saddlery_problems import embed, segment
from saddlery_problems.embedding import colour_affinity, eigenmaps, mixture_start
from saddlery_problems.embedding.outputs import overlay
from saddlery_problems.embedding.photos import photo_of

HERE = Path(__file__).parent


def show(axes, picture, title):
    axes.imshow(picture, cmap="gray", interpolation="antialiased")
    axes.set_title(title, fontsize=10)
    axes.axis("off")


def regions():
    figure = Figure((11, 5.3), layout="constrained")
    images = data.coffee(), data.astronaut()[:342], data.immunohistochemistry()[:342]
    for (upper, lower), image in zip(figure.subplots(2, 3).T, images, strict=True):
        found = segment(image)
        show(upper, overlay(image, found.labels()), f"{found.k} regions")
        channels = found.embedding[..., :3]
        show(lower, (channels - channels.min(axis=(0, 1))) / np.ptp(channels, axis=(0, 1)), "three channels as RGB")
    figure.savefig(HERE / "segmentation.jpg", dpi=100, pil_kwargs={"quality": 80})


def sparsity():
    photo = photo_of(data.coffee(), 15_000)
    graph = colour_affinity(lab := photo.lab(), width=1)
    flat = embed(graph, 4, start=mixture_start(lab), solver="bregman")  # on pixels, so that no flatness is built in
    found = {"PFE": flat.embedding, "Eigenmaps": eigenmaps(graph, 4).embedding}
    figure = Figure((12, 3.7), layout="constrained")
    grid = figure.subplot_mosaic("abcdh;efgih", width_ratios=[1, 1, 1, 1, 1.3])
    for (name, Y), places in zip(found.items(), ["abcd", "efgi"], strict=True):
        for channel, place in enumerate(places[:3]):
            show(grid[place], Y[..., channel], f"{name}, channel {channel + 1}")
        Y = Y / np.ptp(Y, axis=(0, 1))
        steps = np.abs(np.diff(Y, axis=0))[:, 1:].sum(axis=2) + np.abs(np.diff(Y, axis=1))[1:].sum(axis=2)
        show(grid[places[3]], np.log10(steps.clip(1e-4, 1)), f"steps: {np.mean(steps > 1e-3):.0%} above 0.001")
        grid["h"].semilogy(np.linspace(0, 100, steps.size), -np.sort(-steps.clip(1e-7).ravel()), label=name)
    grid["h"].set(xlabel="% of pixels", ylabel="step to the next pixels, sorted")
    grid["h"].legend()
    figure.savefig(HERE / "sparsity.jpg", dpi=100, pil_kwargs={"quality": 80})


if __name__ == "__main__":
    regions()
    sparsity()

"""How likely each border of a mosaic is to part two objects, and the graph that follows from that.

A small network weighs colour, texture and their context. benchmarks/border_weights.py fits it.
"""

import json
from functools import cache
from importlib import resources

import numpy as np
from scipy import ndimage
from scipy.special import expit

from saddlery import GridGraph
from saddlery.arrays import Floats
from saddlery.embedding.graphs import disc_offsets
from saddlery_problems.embedding.mosaics import Mosaic
from saddlery_problems.embedding.photos import Planes, label_means

WEIGHTS = resources.files(__package__) / "borders.json"


def _texture(lightness: Planes) -> list[Planes]:
    """The root of the steps in four directions."""
    padded = np.pad(lightness, 1, "edge")
    shifted = padded[1:-1, 2:], padded[2:, 1:-1], padded[2:, 2:], padded[2:, :-2]
    return [np.sqrt(np.abs(lightness - neighbour)) for neighbour in shifted]


def _steps(mosaic: Mosaic, lab: Planes) -> list[Floats]:
    """The mean step in lightness and in colour across each border."""
    first, second, border = mosaic.cracks
    L, a, b = (plane.ravel()[first] - plane.ravel()[second] for plane in lab)
    return [np.log(np.bincount(border, step) / mosaic.borders[2] + 0.1) for step in (np.abs(L), np.hypot(a, b))]


def _contrasts(mosaic: Mosaic, traits: Floats) -> list[Floats]:
    """Between the two sides of each border: lightness, colour, roughness, direction and the mix of colours."""
    a, b, _ = mosaic.borders
    rooted = np.hstack([traits[:, :8], np.sqrt(traits[:, 8:])]).astype(np.float32)
    squares = np.square(rooted.take(a, axis=0) - rooted.take(b, axis=0))
    L, ab, rough, direction, mix = np.sqrt(np.add.reduceat(squares, [0, 1, 3, 4, 8], axis=1)).T
    logs = np.log([L + 1, ab + 0.5, rough + 0.1, direction + 0.03, np.minimum(traits[a, 3], traits[b, 3]) + 0.5])
    return [*logs, mix]


def cues(mosaic: Mosaic, lab: Planes, colours: Floats, shares: Floats) -> Floats:
    """One row a border. `colours` and `shares` are the pieces' means and their shares in the mixture of colours."""
    a, b, lengths = mosaic.borders
    texture = label_means(mosaic.labels, _texture(lab[0]))
    roughness = texture.mean(axis=1, keepdims=True)
    own = np.hstack([colours, 2 * roughness, texture - roughness, shares])
    around = mosaic.averaging(np.sqrt(lengths), np.sqrt(mosaic.areas) / 3)
    near = around @ own
    far = around @ (around @ (around @ (around @ near)))
    unlike = np.square(colours[a] - colours[b]) @ [0.3, 1, 1]
    within = mosaic.averaging(lengths * np.exp(-unlike / (np.median(unlike) + 0.01)), np.sqrt(mosaic.areas) / 2)
    alike = own
    for _ in range(12):
        alike = within @ alike
    contrasts = [cue for traits in (own, near, far, alike) for cue in _contrasts(mosaic, traits)]
    ends, strength = np.concatenate([a, b]), np.tile(contrasts[0] + contrasts[1], 2)
    busy = around @ (np.bincount(ends, strength) / np.bincount(ends))
    areas, scale = np.sort([mosaic.areas[a], mosaic.areas[b]], axis=0), mosaic.areas.mean()
    return np.column_stack(
        [
            *_steps(mosaic, lab),
            *_steps(mosaic, ndimage.uniform_filter(ndimage.uniform_filter(lab, (1, 5, 5)), (1, 5, 5))),
            *contrasts,
            *np.log([lengths / np.sqrt(scale), *(areas / scale), np.hypot(*(colours[a, 1:] + colours[b, 1:]).T) + 4]),
            (colours[a, 0] + colours[b, 0]) / 100,
            busy[a] + busy[b],
            *(np.full(len(a), cue.mean()) for cue in contrasts[:3]),
        ]
    )


@cache
def _network() -> list[Floats]:
    return [np.array(layer) for layer in json.loads(WEIGHTS.read_text())]


def chances(features: Floats, network: list[Floats] | None = None) -> Floats:
    """From `cues`, by one hidden layer."""
    hidden, hidden_bias, last, last_bias = network or _network()
    return np.asarray(expit(np.maximum(features @ hidden + hidden_bias, 0) @ last + last_bias)[:, 0])


def passages(chance: Floats) -> Floats:
    """Each border's weight. The floor keeps noise from counting in an image with few borders, and the cap keeps all
    sure borders alike."""
    return np.asarray(np.exp(-np.minimum(2.5 * chance / max(chance.mean(), 0.1), 7)))


def border_affinity(mosaic: Mosaic, passage: Floats) -> GridGraph:
    """Touching pixels have a weight of 1 within a piece, and their border's across one."""
    first, second, border = mosaic.cracks
    planes = np.ones((2, mosaic.labels.size), np.float32)
    is_down = second - first == mosaic.labels.shape[1]
    planes[is_down.astype(np.intp), first] = passage[border]
    return GridGraph(planes.reshape(2, *mosaic.labels.shape), disc_offsets(1), 1.0)

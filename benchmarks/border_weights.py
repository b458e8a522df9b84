"""Fit the network of `segment`'s border affinity on BSDS500's `train` split, and write it into the package.

Each image counts in colour, in grey, and at half size with noise. A border's target is the share of annotations that
part its two pieces.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
from skimage.color import rgb2gray
from skimage.transform import resize
from sklearn.neural_network import MLPClassifier

from bsds import images
from saddlery_problems.embedding import borders
from saddlery_problems.embedding.mosaics import Mosaic
from saddlery_problems.embedding.photos import label_means, photo_of
from saddlery_problems.embedding.starts import posteriors


def examples(image, truths, weight):
    """Cues, targets and weights of the borders."""
    mosaic = Mosaic.of(lab := photo_of(image).lab())
    colours, (a, b, lengths) = label_means(mosaic.labels, lab), mosaic.borders
    shares = [label_means(mosaic.labels, (truth == region for region in np.unique(truth))) for truth in truths]
    parted = np.mean([1 - (share[a] * share[b]).sum(axis=1) for share in shares], axis=0).clip(0, 1)
    return borders.cues(mosaic, lab, colours, posteriors(colours, 0)), parted, weight * np.sqrt(lengths)


def versions(image, truths, rng):
    yield examples(image, truths, 1.0)
    yield examples(image[::-1, ::-1], [truth[::-1, ::-1] for truth in truths], 1.0)
    yield examples(rgb2gray(image), truths, 0.6)
    halved = [truth[::2, ::2] for truth in truths]
    small = resize(image, halved[0].shape)
    yield examples(small + rng.normal(0, rng.uniform(0, 0.06), small.shape), halved, 0.8)


def fitted(found):
    """The layers, with the standardisation folded into the first."""
    cues, parted, weights = map(np.concatenate, zip(*found, strict=True))
    mean, scale = cues.mean(axis=0), cues.std(axis=0)
    drawn = np.random.default_rng(0).random(len(parted)) < parted
    network = MLPClassifier((16,), alpha=0.05, batch_size=1024, learning_rate_init=2e-3, max_iter=12, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        network.fit((cues - mean) / scale, drawn, sample_weight=weights / weights.mean())
    hidden = network.coefs_[0] / scale[:, None]
    return [hidden, network.intercepts_[0] - mean @ hidden, network.coefs_[1], network.intercepts_[1]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bsds", type=Path)
    rng = np.random.default_rng(0)
    found = [one for pair in images(parser.parse_args().bsds, "train") for one in versions(*pair, rng)]
    Path(str(borders.WEIGHTS)).write_text(json.dumps([layer.round(4).tolist() for layer in fitted(found)]) + "\n")

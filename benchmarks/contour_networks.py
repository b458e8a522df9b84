"""Fits the trained edge detector on BSDS500's `train`: python benchmarks/contour_networks.py FOLDER CACHE

It needs PyTorch, and writes networks.npz into the package. Network k never sees the images whose number is k modulo 4,
so that contour_merging.py can learn from edges as they are on new images. Run that script next.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import nn

from contour_data import annotations, kept, measured, photographs
from saddlery_problems.contours import network
from saddlery_problems.contours.edges import halved
from saddlery_problems.contours.network import LAYERS, NETWORKS, forward

STEPS, BATCH, SIDE, INPUTS = 2600, 8, 64, LAYERS[0][0]


def targets(truths: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The share of annotators with a boundary nearby, and the same with less for regions below 3% of the image."""
    total = np.zeros((2, *shape), np.float32)
    for truth in truths:
        labels = np.asarray(Image.fromarray(truth).resize(shape[::-1], Image.Resampling.NEAREST))
        boundary = ndimage.morphological_gradient(labels, footprint=ndimage.generate_binary_structure(2, 1)) > 0
        smaller = ndimage.minimum_filter(np.bincount(labels.ravel())[labels], 3) / labels.size
        total += ndimage.maximum_filter([boundary, boundary * np.sqrt(smaller / 0.03).clip(0, 1)], (1, 3, 3))
    return halved(total / len(truths))


def examples(path: Path, cache: Path) -> list[np.ndarray]:
    """For each scale, the inputs and then the two targets as channels."""
    views, truths = kept(cache / f"{path.stem}.views", measured, path), annotations(path)
    return [np.dstack([v.inputs, *targets(truths, v.shape)]).astype(np.float16) for v in views]


def varied(example: np.ndarray, random: np.random.Generator) -> torch.Tensor:
    """A random square, perhaps mirrored, in other colours and contrasts or in grey."""
    row, column = random.integers(np.array(example.shape[:2]) - SIDE + 1)
    x = torch.from_numpy(example[row : row + SIDE, column : column + SIDE]).float()
    x = x.flip([axis for axis, chance in enumerate((0.3, 0.5)) if random.random() < chance])
    x = x.transpose(0, 1) if random.random() < 0.3 else x
    mixing, turn = np.eye(INPUTS + 2), random.normal(0, 0.7)
    mixing[0, 0] = -1 if random.random() < 0.25 else 1
    mixing[1:3, 1:3] = [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    cues = np.arange(6, INPUTS).reshape(4, 4, 2)
    a, b = np.r_[4, cues[:, 1].ravel()], np.r_[5, cues[:, 2].ravel()]
    if random.random() < 0.5:
        mixing[:, np.r_[a, b]] = mixing[:, np.r_[b, a]]
    of_cues = (random.normal(0, 0.2, 4) + random.normal(0, 0.08, (4, 4))).repeat(2)
    gains = np.exp(np.r_[random.normal(0, 0.25, 2).repeat([1, 2]), random.normal(0, 0.15, 3), of_cues, 0, 0])
    shifts = np.r_[random.normal(0, [0.5, 0.25, 0.25]), gains[3:] - 1]  # gradients and cues are -1 where flat
    if random.random() < 0.12:
        gains[np.r_[1, 2, a, b]], shifts[1:3], shifts[np.r_[a, b]] = 0, 0, -1
    return x @ torch.tensor(mixing * gains).float() + torch.tensor(shifts).float()


def fit(images: list[list[np.ndarray]], seed: int) -> dict[str, np.ndarray]:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    *hidden, last = (nn.Conv2d(*layer, padding="same") for layer in LAYERS)
    nn.init.constant_(last.bias, -2.5)
    layers = nn.ModuleList([*(nn.Sequential(c, nn.BatchNorm2d(c.out_channels), nn.ReLU(True)) for c in hidden), last])
    layers.to(memory_format=torch.channels_last)
    decaying = [p for p in layers.parameters() if p is not last.bias]
    optimiser = torch.optim.AdamW([{"params": decaying}, {"params": [last.bias], "weight_decay": 0}], weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, STEPS, pct_start=0.1)
    for _ in range(STEPS):
        chosen = zip(random.integers(len(images), size=BATCH), random.choice(3, BATCH, p=[0.5, 0.3, 0.2]), strict=True)
        batch = torch.stack([varied(images[image][scale], random) for image, scale in chosen])
        odds = forward(batch[..., :INPUTS].contiguous(), lambda k, x: layers[k](x.movedim(3, 1)).movedim(1, 3))
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(odds, batch[..., INPUTS:]).backward()
        optimiser.step()
        schedule.step()
    weights = {}
    for k, layer in enumerate([*(nn.utils.fuse_conv_bn_eval(*layer.eval()[:2]) for layer in layers[:-1]), last]):
        weights[f"taps{k}"] = layer.weight.detach().permute(2, 3, 1, 0).numpy()
        weights[f"bias{k}"] = layer.bias.detach().numpy()
    return weights


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path, help="finished steps are kept here")
    parser.add_argument("--first", type=int, default=NETWORKS, help="stop after this many networks")
    given = parser.parse_args()
    images = [examples(path, given.cache) for path in photographs(given.folder, "train")]
    networks = []
    for k in range(given.first):
        seen = [image for number, image in enumerate(images) if number % NETWORKS != k]
        networks.append(kept(given.cache / f"{k}.network", fit, seen, k))
    if len(networks) == NETWORKS:
        stacked = {name: np.array([one[name] for one in networks], np.float16) for name in networks[0]}
        np.savez_compressed(Path(network.__file__).with_name("networks.npz"), **stacked)

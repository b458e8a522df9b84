"""Fits the merging model on BSDS500's `train`: python benchmarks/contour_merging.py FOLDER CACHE

It needs PyTorch, and writes merging.npz into the package and without_embedding.npz into CACHE. The examples are the
borders met while merging by mean edge. With --validate it writes nothing, and prints a five-fold
cross-validation with and without the embedding.
"""

import argparse
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from contour_data import kept, overlaps, scores_by_level, summary, training_views
from saddlery_problems.contours import merging
from saddlery_problems.contours.merging import judged, merge, standardised
from saddlery_problems.contours.pipeline import first_regions
from saddlery_problems.contours.regions import Regions, adding

HIDDEN, STEPS, BATCH, DECAY, NOISE, FOLDS = 32, 500, 512, 2.0, 0.3, 5
EMBEDDING_CUES = 2


def starts(folder: Path, cache: Path) -> list[tuple[Any, ...]]:
    """Each image's leaves, first regions and overlaps with the annotations."""
    firsts = ((first_regions(views, "pfe", "auto"), truths) for views, truths in training_views(folder, cache))
    return [(leaves, regions, overlaps(leaves, truths)) for (leaves, regions), truths in firsts]


def examples(image: tuple[Any, ...]) -> list[tuple[np.ndarray, ...]]:
    """For each round: the cues, the share of annotators who part the two regions, and how much that matters."""
    leaves, first, tables = image
    rounds = []

    def judge(regions: Regions, owners: np.ndarray) -> np.ndarray:
        cues, one, other = regions.cues(), regions.first, regions.second
        chief = np.array([(adding(owners, len(regions.areas)) @ table.T.toarray()).argmax(axis=1) for table in tables])
        smaller = np.minimum(regions.areas[one], regions.areas[other])
        rounds.append((cues, (chief[:, one] != chief[:, other]).mean(axis=0), np.minimum(smaller, 0.1) ** 0.75))
        return regions.strengths

    merge(leaves, first, judge)
    return rounds


def fit(images: list[list[tuple[np.ndarray, ...]]], skipped: int = 0) -> dict[str, Any]:
    """From each image's examples. The first `skipped` cues are left out."""
    cues, parted, weights = map(np.concatenate, zip(*chain(*images), strict=True))
    mean = np.average(cues, 0, weights)
    gain = (np.arange(len(mean)) >= skipped) / np.sqrt(np.average((cues - mean) ** 2, 0, weights))
    model = {"mean": mean, "gain": gain}
    z, parted = torch.tensor(standardised(model, cues)).float(), torch.tensor(parted).float()
    torch.manual_seed(0)
    hidden, output, direct = nn.Linear(len(mean), HIDDEN), nn.Linear(HIDDEN, 1, bias=False), nn.Linear(len(mean), 1)
    nn.init.zeros_(direct.weight)
    optimiser = torch.optim.AdamW(nn.ModuleList([hidden, output, direct]).parameters(), weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, STEPS)
    for batch in np.random.default_rng(0).choice(len(z), (STEPS, BATCH), p=weights / weights.sum()):
        noisy = z[batch] + NOISE * torch.randn(BATCH, len(mean))
        odds = output(nn.functional.dropout(hidden(noisy).relu(), 0.2)) + direct(noisy)
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(odds[:, 0], parted[batch]).backward()
        optimiser.step()
        schedule.step()
    layers = {"hidden": hidden.weight.T, "offsets": hidden.bias, "output": output.weight[0]}
    layers |= {"direct": direct.weight[0], "bias": direct.bias}
    return model | {name: values.detach().numpy() for name, values in layers.items()}


def scored(image: tuple[Any, ...], model: dict[str, Any]) -> np.ndarray:
    leaves, first, tables = image
    return scores_by_level(merge(leaves, first, lambda regions, _: judged(model, regions)), tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path, help="finished steps are kept here")
    parser.add_argument("--validate", action="store_true")
    given = parser.parse_args()
    images = kept(given.cache / "starts", starts, given.folder, given.cache)
    rounds = list(map(examples, images))
    if given.validate:
        for name, skipped in ("with the embedding", 0), ("without", EMBEDDING_CUES):
            models = [fit([one for n, one in enumerate(rounds) if n % FOLDS != k], skipped) for k in range(FOLDS)]
            print(name, summary([scored(image, models[n % FOLDS]) for n, image in enumerate(images)]), flush=True)
    else:
        weights = {name: values.astype(np.float32) for name, values in fit(rounds).items()}
        np.savez_compressed(Path(merging.__file__).with_name("merging.npz"), **weights)
        np.savez(given.cache / "without_embedding.npz", **fit(rounds, EMBEDDING_CUES))

"""Reads a copy of BSDS500: FOLDER/images/SPLIT/*.jpg and FOLDER/groundTruth/SPLIT/*.mat."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from skimage.io import imread


def images(folder: Path, split: str, every: int = 1) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Each image with its annotations."""
    for path in sorted((folder / "images" / split).glob("*.jpg"))[::every]:
        truths = loadmat(folder / "groundTruth" / split / f"{path.stem}.mat")["groundTruth"][0]
        yield imread(path), [truth["Segmentation"][0, 0].astype(np.intp) for truth in truths]

"""Any pixels as 8-bit levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery_problems.images.strips import in_strips


def viewable(image: NDArray[Any]) -> NDArray[np.uint8]:
    """With the contrast stretched. The same picture in another number type or range gives the same levels."""
    sample = image.ravel()[:: image.size // 200_000 * 6 + 1].astype(float)  # a step that visits every channel
    low, high = np.quantile(sample, [0.001, 0.999], method="nearest").tolist()
    if high <= low:
        low, high = float(image.min()), float(image.max())

    def stretched(strip: NDArray[Any]) -> NDArray[Any]:
        levels = np.subtract(strip, low, dtype=np.float32 if image.itemsize <= 2 else np.result_type(image, 1.0))
        levels *= 255 / (high - low or 1)
        levels += 0.501  # no ratio of 8-bit numbers lies this near to a half, so rounding errors cannot tip it
        return np.asarray(levels.clip(0, 255, out=levels))

    return in_strips(stretched, image, dtype=np.uint8)

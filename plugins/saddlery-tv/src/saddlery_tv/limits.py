"""The range of each number, for the commands and the functions alike."""

from saddlery.limits import Range

WEIGHT = Range(1e-60, 1e60)
"""That of `two-phase` is in the image's units squared."""
WEIGHT_SHARE = Range(0, 1e6)
"""Over the data's contrast. The answer is flat long before its end, and beyond that rounding keeps the gap open."""
MEAN = Range(-1e30, 1e30)
SIGMA = Range(0.1, 50)
TAPS = Range(1, 41 * 41, whole=True)
"""The products that a blur takes at each pixel."""

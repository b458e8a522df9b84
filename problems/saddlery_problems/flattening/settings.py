"""Defaults that the functions and the commands share. `saddlery --help` imports this, so it needs no NumPy."""

PAIRS = 4, 12, 60
MAX_PIXELS = 1_050_000
"""With four pairs a pixel, a colour image of this size is solved within 1 GB."""
TOL = 1e-3

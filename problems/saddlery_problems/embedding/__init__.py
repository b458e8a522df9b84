"""Segmentation by piecewise flat embedding."""

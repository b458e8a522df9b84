"""Contour-driven segmentation."""

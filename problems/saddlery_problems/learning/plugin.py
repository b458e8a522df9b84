"""Registers what this package offers."""

"""Saving a run as one HDF5 file, reading that file, and going on from it."""

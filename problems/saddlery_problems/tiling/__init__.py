"""Covering an image that no one process can hold, tile by tile, with the certificate of the whole."""

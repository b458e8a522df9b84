"""Convex functions, each with its value, its conjugate and its proximal map."""

from saddlery.functions.base import Conjugate, Function
from saddlery.functions.elementwise import L1, Box, Linear, SquaredL2
from saddlery.functions.grouped import Blocks, GroupL2, Simplex

__all__ = ["L1", "Blocks", "Box", "Conjugate", "Function", "GroupL2", "Linear", "Simplex", "SquaredL2"]

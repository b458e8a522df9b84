"""Cover a foreground with few templates, which may overlap."""

from saddlery_problems.covering.decomposition import Decomposition, decompose
from saddlery_problems.covering.model import covering_problem
from saddlery_problems.covering.solution import Covering, Relaxed, cover

__all__ = ["Covering", "Decomposition", "Relaxed", "cover", "covering_problem", "decompose"]

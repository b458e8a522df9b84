from .decomposition import Intrinsic, intrinsic
from .model import flattening_problem
from .transform import Flattening, flatten

__all__ = ["Flattening", "Intrinsic", "flatten", "flattening_problem", "intrinsic"]

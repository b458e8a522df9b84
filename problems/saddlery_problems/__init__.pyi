from .covering import Covering, Relaxed, cover, covering_problem
from .images import read_image

__all__ = ["Covering", "Relaxed", "cover", "covering_problem", "read_image"]

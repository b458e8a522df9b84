from .covering import Covering, Relaxed, cover, covering_problem

__all__ = ["Covering", "Relaxed", "cover", "covering_problem"]

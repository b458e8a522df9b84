"""Solvers. Each is written once, in formulas that every backend runs."""

from saddlery.solvers.accelerated import Accelerated
from saddlery.solvers.base import Method, Solver
from saddlery.solvers.energy import EnergySolver
from saddlery.solvers.fpd import FPD
from saddlery.solvers.halpern import Halpern
from saddlery.solvers.nesterov import Nesterov
from saddlery.solvers.working_set import WorkingSet

__all__ = ["FPD", "Accelerated", "EnergySolver", "Halpern", "Method", "Nesterov", "Solver", "WorkingSet"]

from . import functions, operators, solvers
from .backend import Backend, LinearMap, PricingMap
from .errors import BackendUnavailableError, ConvergenceWarning, InputError, SaddleryError, TooLargeError
from .hooks import BackendEntry, hookimpl
from .lowered import Lowered, Point
from .problem import SaddleProblem
from .registry import create_backend, create_problem
from .result import Record, Result, Status
from .solving import solve

__all__ = [
    "Backend",
    "BackendEntry",
    "BackendUnavailableError",
    "ConvergenceWarning",
    "InputError",
    "LinearMap",
    "Lowered",
    "Point",
    "PricingMap",
    "Record",
    "Result",
    "SaddleProblem",
    "SaddleryError",
    "Status",
    "TooLargeError",
    "create_backend",
    "create_problem",
    "functions",
    "hookimpl",
    "operators",
    "solve",
    "solvers",
]

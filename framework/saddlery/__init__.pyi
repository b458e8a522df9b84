from . import functions, operators, solvers
from .backend import Backend, LinearMap, PricingMap
from .checkpoints.reading import Checkpoint, read_checkpoint
from .checkpoints.resuming import resume
from .comparing.grid import compare
from .comparing.results import Comparison
from .embedding import EmbeddingProblem, GridGraph
from .energy import Assessment, EnergyProblem
from .errors import BackendUnavailableError, ConvergenceWarning, DeviceError, InputError, SaddleryError, TooLargeError
from .hooks import BackendEntry, hookimpl
from .lowered import Lowered, Point
from .problem import SaddleProblem
from .registry import create_backend, create_problem
from .result import EnergyResult, Record, Result, Status
from .sequel import Sequel
from .solving import solve
from .workspace import Workspace

__all__ = [
    "Assessment",
    "Backend",
    "BackendEntry",
    "BackendUnavailableError",
    "Checkpoint",
    "Comparison",
    "ConvergenceWarning",
    "DeviceError",
    "EmbeddingProblem",
    "EnergyProblem",
    "EnergyResult",
    "GridGraph",
    "InputError",
    "LinearMap",
    "Lowered",
    "Point",
    "PricingMap",
    "Record",
    "Result",
    "SaddleProblem",
    "SaddleryError",
    "Sequel",
    "Status",
    "TooLargeError",
    "Workspace",
    "compare",
    "create_backend",
    "create_problem",
    "functions",
    "hookimpl",
    "operators",
    "read_checkpoint",
    "resume",
    "solve",
    "solvers",
]

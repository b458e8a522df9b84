"""Linear operators. Each is a description with a plain float64 form; a backend may lower it its own way."""

from saddlery.operators.bank import TemplateBank
from saddlery.operators.base import Operator
from saddlery.operators.combinations import Scaled, Stack
from saddlery.operators.convolution import Convolution
from saddlery.operators.custom import Custom
from saddlery.operators.differences import GraphDifferences, GridDifferences
from saddlery.operators.matrix import Matrix
from saddlery.operators.runs import Runs, Segments
from saddlery.operators.window import WindowDifferences

__all__ = [
    "Convolution",
    "Custom",
    "GraphDifferences",
    "GridDifferences",
    "Matrix",
    "Operator",
    "Runs",
    "Scaled",
    "Segments",
    "Stack",
    "TemplateBank",
    "WindowDifferences",
]

"""The fast path that needs no driver: sparse matrices, and threaded FFTs for template banks."""

from saddlery import LinearMap
from saddlery.operators import Operator, TemplateBank
from saddlery_backends.numpy import NumpyBackend
from saddlery_backends.tiled_fft import TiledBank


class ScipyBackend(NumpyBackend):
    name = "scipy"

    def lower_operator(self, operator: Operator) -> LinearMap:
        if type(operator) is TemplateBank:
            return TiledBank(operator)
        return operator

    def elements_needed(self, operator: Operator) -> int:
        return TiledBank.elements_needed(operator) if type(operator) is TemplateBank else 0

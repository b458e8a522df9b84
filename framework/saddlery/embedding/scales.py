"""Default values of λ and r that do not depend on the graph's size or the scale of W.

The authors' λ = 10,000 and r = 100 suit a 481 by 321 photograph with weights up to 1. The defaults come to
about those values on such a graph.
"""

import math

import numpy as np

from saddlery.embedding.graphs import Graph

_LAMBDA = 4.0
STEADY = 2.0
"""SOC swings about unless r is this many times the energy of each channel."""


def typical_weight(graph: Graph) -> float:
    """The weighted mean of the weights between nearest nodes."""
    links = graph.links
    weights = np.concatenate([links.planes[:2, :: 1 + graph.size // 5000].ravel(), links.weights])
    if not (top := float(weights.max(initial=0))):
        return float(graph.degrees.mean())
    return top * float(np.average(weights / top, weights=weights / top))


def default_lambda(graph: Graph) -> float:
    """Differences in MY are then shrunk by a fixed share of a typical weight times a typical |Y|."""
    return _LAMBDA * math.sqrt(graph.degrees.sum()) / typical_weight(graph)


def default_r(graph: Graph, energy: float) -> float:
    """A channel's energy, unless that is next to nothing."""
    return max(energy, 1e-6 * math.sqrt(graph.degrees.mean()))

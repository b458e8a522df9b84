from .affinities import colour_affinity, contour_affinity
from .baselines import Eigenmaps, eigenmaps
from .embedding import Embedding, embed
from .scores import Scores, region_scores
from .starts import mixture_start

__all__ = [
    "Eigenmaps",
    "Embedding",
    "Scores",
    "colour_affinity",
    "contour_affinity",
    "eigenmaps",
    "embed",
    "mixture_start",
    "region_scores",
]

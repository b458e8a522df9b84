from .affinities import colour_affinity, contour_affinity
from .baselines import Eigenmaps, eigenmaps
from .embedding import Embedding, embed
from .estimators import PiecewiseFlatClustering, PiecewiseFlatEmbedding
from .scores import Scores, region_scores
from .segmentation import Segmentation, segment
from .starts import mixture_start

__all__ = [
    "Eigenmaps",
    "Embedding",
    "PiecewiseFlatClustering",
    "PiecewiseFlatEmbedding",
    "Scores",
    "Segmentation",
    "colour_affinity",
    "contour_affinity",
    "eigenmaps",
    "embed",
    "mixture_start",
    "region_scores",
    "segment",
]

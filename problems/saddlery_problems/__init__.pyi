from .contours.hierarchies import Hierarchy, hierarchy
from .covering import Covering, Decomposition, Relaxed, cover, covering_problem, decompose
from .embedding import (
    Embedding,
    PiecewiseFlatClustering,
    PiecewiseFlatEmbedding,
    Segmentation,
    embed,
    region_scores,
    segment,
)
from .flattening import Flattening, Intrinsic, flatten, flattening_problem, intrinsic
from .images import (
    Photo,
    Picture,
    read_foreground,
    read_image,
    read_marks,
    read_photo,
    read_picture,
    read_single,
    read_template,
    write_photo,
)
from .learning.learned import Learned, learn_templates
from .learning.reading import read_outlines
from .objects.dictionary import Dictionary, read_dictionary
from .objects.finding import find_objects
from .objects.foregrounds import from_colour, from_local_threshold, from_marks
from .objects.found import Objects
from .objects.outputs import write_objects
from .objects.shapes import variants
from .tiling.covering import TiledCovering, cover_tiles

__all__ = [
    "Covering",
    "Decomposition",
    "Dictionary",
    "Embedding",
    "Flattening",
    "Hierarchy",
    "Intrinsic",
    "Learned",
    "Objects",
    "Photo",
    "Picture",
    "PiecewiseFlatClustering",
    "PiecewiseFlatEmbedding",
    "Relaxed",
    "Segmentation",
    "TiledCovering",
    "cover",
    "cover_tiles",
    "covering_problem",
    "decompose",
    "embed",
    "find_objects",
    "flatten",
    "flattening_problem",
    "from_colour",
    "from_local_threshold",
    "from_marks",
    "hierarchy",
    "intrinsic",
    "learn_templates",
    "read_dictionary",
    "read_foreground",
    "read_image",
    "read_marks",
    "read_outlines",
    "read_photo",
    "read_picture",
    "read_single",
    "read_template",
    "region_scores",
    "segment",
    "variants",
    "write_objects",
    "write_photo",
]

from .covering import Covering, Decomposition, Relaxed, cover, covering_problem, decompose
from .images import read_image
from .objects.finding import find_objects
from .objects.foregrounds import from_colour, from_local_threshold, from_marks
from .objects.found import Objects
from .objects.shapes import variants

__all__ = [
    "Covering",
    "Decomposition",
    "Objects",
    "Relaxed",
    "cover",
    "covering_problem",
    "decompose",
    "find_objects",
    "from_colour",
    "from_local_threshold",
    "from_marks",
    "read_image",
    "variants",
]

"""higra, which builds the trees of regions. It is not installed on systems for which it has no wheel."""

from saddlery import SaddleryError

try:
    import higra as hg
except ImportError as error:
    raise SaddleryError("contours need the package higra, which on Arm Linux must be built from its source") from error

__all__ = ["hg"]

"""The numbers that a setting may take. A command's option and the function's argument share one `Range`.

`saddlery --help` imports this, so it needs no NumPy. docs/limits.md lists every range.
"""

from dataclasses import dataclass
from numbers import Integral, Real

from saddlery.errors import InputError


@dataclass(frozen=True)
class Range:
    """Both ends belong to it, and NaN never does."""

    least: float
    most: float
    whole: bool = False

    def __str__(self) -> str:
        return " to ".join(f"{end:,}" if self.whole and end < 1e12 else f"{end:g}" for end in (self.least, self.most))

    def objection(self, value: object) -> str | None:
        """Why the value is refused, or None if it is not."""
        if isinstance(value, Integral if self.whole else Real) and self.least <= value <= self.most:  # type: ignore[operator]
            return None
        return f"must be a {'whole ' * self.whole}number from {self}; got {value!r}"

    def require(self, value: object, name: str) -> None:
        if objection := self.objection(value):
            raise InputError(f"{name} {objection}")


TOLERANCE = Range(0, 100)
SECONDS = Range(0, 1e9)
ITERATIONS = Range(0, 10**19, whole=True)
INTERVAL = Range(1, ITERATIONS.most, whole=True)
"""In iterations."""
WORKERS = Range(1, 256, whole=True)
REPEATS = Range(1, 100, whole=True)
SEED = Range(0, 2**64, whole=True)
DIM = Range(1, 256, whole=True)
EXPONENT = Range(1e-3, 1)
"""The p of an embedding's energy."""

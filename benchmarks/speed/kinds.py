"""The two kinds of section: a feature that is raced against backends and peers, and a study with a table of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

BACKENDS = "auto", "native", "opencl", "scipy", "numpy"
"""In the order of their turns. The likely winners go first, since the best time so far sets the others' limit."""

SIZES = SMALL, USUAL, TEN_TIMES = "small", "usual", "ten times"


class Outcome(NamedTuple):
    """What a timed call returns."""

    answer: Any = None
    """For the feature's `score`."""
    backend: str = ""
    seconds: float | None = None
    """From the call's own clock, where only a part of the call counts."""
    over: bool = False
    """The call gave up, so `seconds` is a lower bound."""
    note: str = ""


@dataclass(frozen=True)
class Peer:
    """Another way to the same answer."""

    call: Callable[[Any], Outcome]
    sizes: Sequence[str] | None = (USUAL,)
    """None stands for all."""
    limit: float | None = None
    """For a peer that is known to be slow: it runs once, with no warm-up, for at most these seconds."""
    rival: bool = True
    """False for a point of reference, which Saddlery does not aim to beat."""


@dataclass(frozen=True)
class Feature:
    title: str
    about: str
    """The input and the method, for the page."""
    make: Callable[[Any, int], Any]
    """From a size and a seed to an input that has a `label`."""
    sizes: Mapping[str, Any]
    call: Callable[[Any, str], Outcome]
    """On an input and a backend."""
    command: Callable[[Any, Path], list[str]] | None = None
    """Writes the input into a folder, and gives the arguments of `saddlery`."""
    peers: Mapping[str, Peer] = field(default_factory=dict)
    score: Callable[[Any, Any], str] | None = None
    """How good an answer to an input is."""
    backends: Sequence[str] = BACKENDS
    stoppable: bool = True
    """False if the call reports a part of its time, which a limit on the whole would say nothing about."""
    tiny: Any = None
    """The size for warming up and for --quick. By default the first."""
    default: bool = True
    """Whether it runs without being named."""

    @property
    def smallest(self) -> Any:
        return self.tiny or next(iter(self.sizes.values()))


@dataclass(frozen=True)
class Study:
    title: str
    about: str
    header: Sequence[str]
    measure: Callable[[Any, int], list[list[str]]]
    """From a size and a seed to lines of the table."""
    sizes: Mapping[str, Any]
    smallest: Any
    """The size for --quick."""
    default: bool = False


def three(small: Any, usual: Any, ten_times: Any) -> dict[str, Any]:
    return dict(zip(SIZES, (small, usual, ten_times), strict=True))

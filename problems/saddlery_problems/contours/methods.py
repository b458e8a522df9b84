"""The ways from an image to a hierarchy, each a choice of local edges, embedding, scales and merging."""

from typing import Literal, NamedTuple


class Method(NamedTuple):
    detector: Literal["trained", "mpb"]
    embedding: Literal["pfe", "eigenvectors"] | None
    grouping: Literal["trained", "aligned", "mean"]
    """By the trained model, by mean boundary at three scales that are then aligned, or by mean boundary."""
    best: float
    """The height with the greatest covering on BSDS500's `train`. It becomes level 0.5."""


METHODS = {
    "trained": Method("trained", "pfe", "trained", 0.5),
    "multiscale": Method("trained", "pfe", "aligned", 0.26),
    "pfe": Method("mpb", "pfe", "mean", 0.14),
    "gpb": Method("mpb", "eigenvectors", "mean", 0.18),
    "mpb": Method("mpb", None, "mean", 0.12),
}
DEFAULT_LEVEL = 0.5

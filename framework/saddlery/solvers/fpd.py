"""Algorithm 1 of Breitenreicher, Lellmann and Schnörr, "Sparse template-based variational image segmentation"."""

from dataclasses import dataclass

from saddlery import deadline
from saddlery.arrays import Array, Namespace, require_count, require_number
from saddlery.functions import Function
from saddlery.lowered import Lowered, Point
from saddlery.solvers.base import Solver


@dataclass(frozen=True)
class FPDState:
    iteration: int
    x: Array
    """The extrapolated point, which need not be feasible."""
    y: Array
    """The feasible primal iterate."""
    v: Array
    tau_p: float
    tau_d: float


def ascend(xp: Namespace, h: Function, v: Array, Lx: Array, tau_d: float) -> Array:
    return h.prox(xp, v + tau_d * Lx, tau_d)  # line 5


def _descend(xp: Namespace, g: Function, y: Array, LTv: Array, tau_p: float) -> tuple[Array, Array]:
    y_next = g.prox(xp, y - tau_p * LTv, tau_p)  # line 6
    return y_next, 2 * y_next - y  # line 7


@dataclass(frozen=True)
class FPD(Solver[FPDState]):
    """The fast primal-dual method, with fixed steps such that tau_p tau_d |L|² < 1.

    The paper's projections and its terms d and b are the proximal maps of g and h, so any problem fits.
    It is the published baseline: without scaling or restarts it usually needs many more iterations than
    `Halpern`.
    """

    name = "fpd"
    step_ratio: float = 1.0
    """tau_p / tau_d. The paper takes equal steps."""
    check_every: int = 25

    def __post_init__(self) -> None:
        require_number(self.step_ratio, "step_ratio", positive=True)
        require_count(self.check_every, "check_every")

    def init(self, lowered: Lowered) -> FPDState:
        tau, tilt = 0.99 / (lowered.problem.K.norm_bound() or 1.0), self.step_ratio**0.5
        x = lowered.start_x()
        return FPDState(0, x, x, lowered.start_v(), tau * tilt, tau / tilt)  # lines 1 to 3

    def step(self, lowered: Lowered, state: FPDState, limit: int) -> FPDState:
        run, L = lowered.backend.run, lowered.K
        x, y, v = state.x, state.y, state.v
        count = min(self.check_every, limit)
        for _ in range(count):
            deadline.require_time()
            v = run(ascend, lowered.h, v, L.apply(x), state.tau_d)
            y, x = run(_descend, lowered.g, y, L.adjoint(v), state.tau_p)
        return FPDState(state.iteration + count, x, y, v, state.tau_p, state.tau_d)

    def point(self, state: FPDState) -> Point:
        return Point(state.y, state.v)

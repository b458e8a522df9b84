"""Over-relaxed primal-dual steps (Condat, 2013), for solvers that differ only in their step sizes."""

from collections.abc import Sequence

from saddlery.arrays import Array, Namespace
from saddlery.functions import Function
from saddlery.lowered import Lowered


def _descend(xp: Namespace, g: Function, x: Array, KTv: Array, tau: float, rho: float) -> tuple[Array, Array]:
    moved = g.prox(xp, x - tau * KTv, tau)
    return rho * moved + (1 - rho) * x, 2 * moved - x


def _ascend(xp: Namespace, h: Function, v: Array, Kx: Array, sigma: float, rho: float) -> Array:
    return rho * h.prox(xp, v + sigma * Kx, sigma) + (1 - rho) * v


def relaxed_steps(
    lowered: Lowered, x: Array, v: Array, taus: Sequence[float], product: float, rho: float = 1.9
) -> tuple[Array, Array]:
    """z <- z + rho (Tz - z) for each tau, where T is a PDHG step with tau sigma = `product`, at most 1 / |K|².

    The last step is plain, so that the result is feasible.
    """
    run, K = lowered.backend.run, lowered.K
    for tau, share in zip(taus, [rho] * (len(taus) - 1) + [1.0], strict=False):
        x, reflected = run(_descend, lowered.g, x, K.adjoint(v), tau, share)
        v = run(_ascend, lowered.h, v, K.apply(reflected), product / tau, share)
    return x, v

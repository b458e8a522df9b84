"""The published solver (Yu, Fang and Liao, ICCV 2015)."""

from dataclasses import dataclass, replace

import numpy as np

from saddlery.arrays import Floats, require_count, require_number
from saddlery.embedding.graphs import SparseGraph
from saddlery.embedding.problem import EmbeddingProblem
from saddlery.embedding.scales import STEADY, default_lambda, default_r
from saddlery.embedding.spectral import starting_eigenmaps
from saddlery.embedding.splitting import Iterate, Splitting
from saddlery.energy import Candidate
from saddlery.solvers import EnergySolver
from saddlery.workspace import Workspace


@dataclass(frozen=True)
class BregmanState:
    iteration: int
    Y: Floats
    P: Floats
    B: Floats
    r: float
    final_r: float
    d: Floats | None = None
    b: Floats | None = None
    """d and b outlive a step in stage II alone."""


@dataclass(frozen=True)
class Bregman(EnergySolver[EmbeddingProblem, BregmanState]):
    """Stage I is `rounds` of SOC, each with `inner` split Bregman iterations from d = b = 0. Stage II freezes P - B
    and takes `final` more iterations at a smaller r. Nothing makes the result orthonormal, so its violation is large.

    It works on every node, and factorises on the host or uses conjugate gradients on any other backend.
    It is the reference; `Pursuit` is hundreds of times faster.
    """

    name = "bregman"
    takes = EmbeddingProblem
    rounds: int = 10
    inner: int = 5
    final: int = 100
    lam: float | None = None
    r: float | None = None
    final_r: float | None = None
    """λ, and r in the two stages. By default they follow the graph's scale."""

    def __post_init__(self) -> None:
        for name, least in ("rounds", 0), ("inner", 1), ("final", 0):
            require_count(getattr(self, name), name, least)
        for name in "lam", "r", "final_r":
            if (value := getattr(self, name)) is not None:
                require_number(value, name, positive=True)

    def footprint(self, problem: EmbeddingProblem) -> tuple[int, int]:
        pairs = problem.graph.pair_count
        return (30 + 20 * problem.dim) * pairs, 2 * problem.dim * pairs

    def init(self, workspace: Workspace[EmbeddingProblem]) -> BregmanState:
        problem = workspace.problem
        Y = problem.first_point(on_pieces=False)
        pieces = problem.contracted(problem.pieces)
        # About what a channel's energy will come to. Stage II shrinks a channel to nothing if r is far below that.
        ending = float(pieces.energies(starting_eigenmaps(pieces, problem.dim, problem.seed)).max())
        usual = default_r(problem.graph, max(float(problem.graph.energies(Y).mean()), STEADY * ending))
        r = self.r / problem.unit if self.r else usual
        final_r = self.final_r / problem.unit if self.final_r else max(r / 10, min(r, 0.6 * ending))
        return BregmanState(0, Y, np.sqrt(problem.graph.degrees)[:, None] * Y, np.zeros(Y.shape), r, final_r)

    def _splitting(self, workspace: Workspace[EmbeddingProblem]) -> Splitting:
        if not workspace.cache:
            graph, backend = workspace.problem.graph, workspace.backend
            pairs = SparseGraph.made_of(graph.between(), graph.degrees)
            lam = self.lam * workspace.problem.unit if self.lam else default_lambda(graph)
            workspace.cache["splitting"] = Splitting(pairs, workspace.problem.dim, lam, backend, not backend.is_on_host)
        splitting: Splitting = workspace.cache["splitting"]
        return splitting

    def step(self, workspace: Workspace[EmbeddingProblem], state: BregmanState, limit: int) -> BregmanState:
        first_stage, backend = self.rounds * self.inner, workspace.backend
        if not (count := min(self.inner, limit, first_stage + self.final - state.iteration)):
            return state
        splitting = self._splitting(workspace)
        if state.iteration < first_stage:
            found, P, B = splitting.soc(splitting.at_rest(state.Y), state.P, state.B, state.r, count)
            return replace(state, iteration=state.iteration + count, Y=splitting.values(found), P=P, B=B)
        found = splitting.at_rest(state.Y)
        splitting.reweight(state.Y, workspace.problem.p)
        if state.d is not None and state.b is not None:
            found = Iterate(0, found.Y, backend.asarray(state.d), backend.asarray(state.b))
        found = splitting.bregman(found, state.P - state.B, state.final_r, count)
        d, b = backend.to_host(found.d), backend.to_host(found.b)
        return replace(state, iteration=state.iteration + count, Y=splitting.values(found), d=d, b=b)

    def point(self, state: BregmanState) -> Candidate:
        return {"values": state.Y}

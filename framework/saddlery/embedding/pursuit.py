"""The fast solver: one value for each piece of the graph, and pieces that follow the energy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from saddlery.arrays import Floats, Indices, require_count, require_number
from saddlery.embedding.graphs import SparseGraph
from saddlery.embedding.problem import EmbeddingProblem, piece_means
from saddlery.embedding.refinement import plateaus, refined
from saddlery.embedding.scales import STEADY, default_lambda, default_r, typical_weight
from saddlery.embedding.spectral import orthonormalised, spread
from saddlery.embedding.splitting import SplitBregman, Splitting
from saddlery.energy import Candidate
from saddlery.solvers import EnergySolver
from saddlery.workspace import Workspace

_INNER, _RELAXATION, _GAP = 4, 5.0, 1e-3
_COLLAPSED = 1e-3
"""A point with a singular value below this has lost a channel."""


@dataclass(frozen=True)
class PursuitState:
    iteration: int
    pieces: Indices
    values: Floats
    energy: float
    least_r: float
    settled: bool = False


@dataclass(frozen=True)
class Pursuit(EnergySolver[EmbeddingProblem, PursuitState]):
    """An iteration runs both published stages on the graph of pieces, and makes the result orthonormal.

    Each later one first refines the pieces on the whole graph, and every second refinement splits them finely.
    A point is taken only if its energy is lower, and every point is feasible. The run finishes early if a fine
    refinement gains less than `tol` of the energy.
    """

    name = "pursuit"
    takes = EmbeddingProblem
    default_tol = 1e-2
    rounds: int = 10
    """Of SOC, in each iteration."""
    final: int = 20
    """Stage II ends at a certified gap of 1e-3, or after this many iterations."""
    refinements: int = 2
    stiffness: float | None = None
    """r stays above this share of a channel's energy at the start: by default 0.3, or 4 from eigenmaps, which are
    near the answer already. At 0 the energy falls furthest, but that isolates specks and loses the clusters."""

    def __post_init__(self) -> None:
        require_count(self.rounds, "rounds")
        require_count(self.final, "final", least=0)
        require_count(self.refinements, "refinements", least=0)
        require_number(self.stiffness or 0, "stiffness")

    def preference(self, problem: EmbeddingProblem) -> float:
        return 1.0

    def footprint(self, problem: EmbeddingProblem) -> tuple[int, int]:
        return 12 * problem.graph.size, 2 * problem.dim * min(problem.graph.pair_count, 1_000_000)

    def init(self, workspace: Workspace[EmbeddingProblem]) -> PursuitState:
        problem = workspace.problem
        graph, Y = problem.contracted(problem.pieces), problem.first_point(on_pieces=True)
        stiffness = self.stiffness if self.stiffness is not None else 4.0 if problem.start is None else 0.3
        least_r = default_r(problem.graph, stiffness * float(graph.energies(Y).mean()))
        return PursuitState(0, problem.pieces, Y, graph.energy(Y, problem.p), least_r)

    def _stages(
        self, workspace: Workspace[EmbeddingProblem], graph: SparseGraph, Y: Floats, least_r: float
    ) -> Iterator[Floats]:
        """Y, the ends of stage I and stage II, and the latter with its plateaus levelled."""
        yield Y
        whole, root = workspace.problem.graph, np.sqrt(graph.degrees)[:, None]
        splitting = Splitting(graph, Y.shape[1], default_lambda(whole), workspace.backend, False, typical_weight(whole))
        found, P, B, r = splitting.at_rest(Y), root * Y, np.zeros(Y.shape), np.inf
        for _ in range(self.rounds):
            if r > least_r and (wanted := max(least_r, STEADY * graph.energies(P / root).max())) < r / 1.5:
                B, r = B * (r / wanted if r < np.inf else 0), wanted
            found, P, B = splitting.soc(found, P, B, r, _INNER)
        yield P / root
        splitting.reweight(P / root, workspace.problem.p)
        T, r = P - B, max(r / _RELAXATION, min(r, graph.energies(P / root).max()))
        solver = SplitBregman(splitting, found, T, r)
        yield (Y := workspace.solve(splitting.convex_problem(T, r), solver, _GAP, max_iterations=self.final).x.T)
        flats = plateaus(graph, Y)
        yield piece_means(Y, flats, graph.degrees)[flats]

    def step(self, workspace: Workspace[EmbeddingProblem], state: PursuitState, limit: int) -> PursuitState:
        if state.settled or state.iteration > self.refinements:
            return state
        problem, pieces, Y = workspace.problem, state.pieces, state.values
        finely = state.iteration > 0 and state.iteration % 2 == 0
        if state.iteration:
            pieces, Y = refined(problem, pieces, Y, finely)
        graph, best = problem.contracted(pieces), replace(state, iteration=state.iteration + 1)
        if spread(Y, graph.degrees)[0] > _COLLAPSED:
            for found in self._stages(workspace, graph, orthonormalised(Y, graph.degrees), state.least_r):
                if spread(found, graph.degrees)[0] > _COLLAPSED:
                    values = orthonormalised(found, graph.degrees)
                    if (energy := graph.energy(values, problem.p)) < best.energy:
                        best = replace(best, pieces=pieces, values=values, energy=energy)
        return replace(best, settled=finely and best.energy >= (1 - workspace.tol) * state.energy)

    def point(self, state: PursuitState) -> Candidate:
        return {"pieces": state.pieces, "values": state.values}

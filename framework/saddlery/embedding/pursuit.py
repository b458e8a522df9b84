"""The fast solver: one value for each piece of the graph, and pieces that follow the energy."""

from dataclasses import dataclass, replace

import numpy as np

from saddlery.arrays import Floats, Indices, require_count, require_number
from saddlery.embedding.graphs import SparseGraph
from saddlery.embedding.problem import EmbeddingProblem, piece_means
from saddlery.embedding.refinement import plateaus, refined
from saddlery.embedding.scales import default_lambda, default_r, typical_weight
from saddlery.embedding.spectral import orthonormalised, spread
from saddlery.embedding.splitting import SplitBregman, Splitting
from saddlery.energy import Candidate
from saddlery.solvers import EnergySolver
from saddlery.workspace import Workspace

_INNER = 5


@dataclass(frozen=True)
class PursuitState:
    iteration: int
    pieces: Indices
    values: Floats
    energy: float
    settled: bool = False


@dataclass(frozen=True)
class Pursuit(EnergySolver[EmbeddingProblem, PursuitState]):
    name = "pursuit"
    takes = EmbeddingProblem
    default_tol = 1e-2
    rounds: int = 10
    refinements: int = 3
    stiffness: float = 1.0
    relaxation: float = 3.0
    final: int = 30

    def __post_init__(self) -> None:
        require_count(self.rounds, "rounds")
        require_count(self.refinements, "refinements", least=0)
        require_number(self.stiffness, "stiffness", positive=True)

    def preference(self, problem: EmbeddingProblem) -> float:
        return 1.0

    def footprint(self, problem: EmbeddingProblem) -> tuple[int, int]:
        return 12 * problem.graph.size, problem.graph.size

    def init(self, workspace: Workspace[EmbeddingProblem]) -> PursuitState:
        problem = workspace.problem
        Y = problem.first_point(on_pieces=True)
        return PursuitState(0, problem.pieces, Y, problem.contracted(problem.pieces).energy(Y, problem.p))

    def _descended(self, workspace: Workspace[EmbeddingProblem], graph: SparseGraph, Y: Floats) -> list[Floats]:
        """Feasible points, from the two stages."""
        whole, dim = workspace.problem.graph, Y.shape[1]
        splitting = Splitting(graph, dim, default_lambda(whole), workspace.backend, False, typical_weight(whole))
        r = self.stiffness * default_r(whole, graph.energies(Y).max())
        found, P, B = splitting.at_rest(Y), np.sqrt(graph.degrees)[:, None] * Y, np.zeros(Y.shape)
        for _ in range(self.rounds):
            found, P, B = splitting.soc(found, P, B, r, _INNER)
        stages = [splitting.values(found)]
        r /= self.relaxation
        splitting.reweight(stages[0], workspace.problem.p)
        inner = SplitBregman(splitting, found, P - B, r)
        stages.append(workspace.solve(splitting.convex_problem(P - B, r), inner, 1e-3, max_iterations=self.final).x.T)
        flats = plateaus(graph, stages[1])
        stages.append(piece_means(stages[1], flats, graph.degrees)[flats])
        return [orthonormalised(one, graph.degrees) for one in stages if spread(one, graph.degrees)[0] > 1e-3]

    def step(self, workspace: Workspace[EmbeddingProblem], state: PursuitState, limit: int) -> PursuitState:
        if state.settled or state.iteration > self.refinements:
            return state
        problem, pieces, Y = workspace.problem, state.pieces, state.values
        if state.iteration:
            pieces, Y = refined(problem, pieces, Y)
        graph, best = problem.contracted(pieces), replace(state, iteration=state.iteration + 1)
        if spread(Y, graph.degrees)[0] > 1e-3:
            Y = orthonormalised(Y, graph.degrees)
            for values in Y, *self._descended(workspace, graph, Y):
                if (energy := graph.energy(values, problem.p)) < best.energy:
                    best = PursuitState(best.iteration, pieces, values, energy)
        return replace(best, settled=state.iteration > 0 and best.energy >= (1 - workspace.tol) * state.energy)

    def point(self, state: PursuitState) -> Candidate:
        return {"pieces": state.pieces, "values": state.values}

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse
from sklearn.metrics import adjusted_rand_score

from saddlery import (
    Comparison,
    ConvergenceWarning,
    EmbeddingProblem,
    GridGraph,
    InputError,
    compare,
    create_backend,
    create_problem,
    read_checkpoint,
    resume,
    solve,
)
from saddlery.cli import main
from saddlery.embedding import Bregman, Pursuit, SparseGraph, factors, spectral
from saddlery.embedding.graphs import disc_offsets, renumbered
from saddlery.embedding.splitting import SplitBregman, Splitting
from saddlery_problems import embed
from saddlery_problems.embedding import eigenmaps

SHORT = Bregman(rounds=4, final=10)
SOLVERS = [pytest.param(Pursuit(), id="pursuit"), pytest.param(SHORT, id="bregman")]
seeds = st.integers(0, 10_000)


def planted(seed, sizes=(40, 60, 50), inside=0.3, outside=0.005):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    chances = np.where(truth[:, None] == truth, inside, outside)
    upper = np.triu((rng.random(chances.shape) < chances) * rng.uniform(0.5, 1, chances.shape), 1)
    return sparse.csr_array(upper + upper.T), truth


def grid(seed):
    rng = np.random.default_rng(seed)
    offsets = disc_offsets(rng.choice([1, 2, 3]))
    return GridGraph(rng.random((len(offsets), rng.integers(1, 9), rng.integers(5, 14))) ** 4, offsets, 0.5)


graphs = st.one_of(seeds.map(grid), seeds.map(lambda seed: SparseGraph(planted(seed, outside=0.05)[0])))


def energy_by_hand(W, Y, p=1):
    Y = Y.reshape(W.shape[0], -1)
    return (W.toarray() * np.abs(Y[:, None] - Y).sum(axis=2) ** p).sum() / 2


def test_a_grid_is_the_matrix_that_its_planes_describe():
    weights, offsets = np.random.default_rng(0).random((3, 3, 2)).astype(np.float32), [(0, 1), (1, -1), (1, -3)]
    W = 0.5 * np.eye(6)
    for plane, (down, across) in zip(weights, offsets, strict=True):
        for r, c in np.ndindex(3, 2):
            if r + down < 3 and 0 <= c + across < 2:
                i, j = 2 * r + c, 2 * (r + down) + c + across
                W[i, j] = W[j, i] = plane[r, c]
    graph = GridGraph(weights, offsets, 0.5)
    assert graph.to_sparse().toarray() == pytest.approx(W)
    assert graph.degrees == pytest.approx(W.sum(axis=1))


@given(graphs, seeds, st.sampled_from([1, 0.8]))
def test_contraction_keeps_the_energy_and_the_constraint(graph, seed, p):
    rng = np.random.default_rng(seed)
    pieces = renumbered(rng.integers(0, 7, graph.size))
    values, small = rng.normal(size=(pieces.max() + 1, 3)), graph.contracted(pieces)
    expected = energy_by_hand(graph.to_sparse(), values[pieces], p)
    assert small.energy(values, p) == pytest.approx(expected, rel=1e-12)
    assert graph.energy(values[pieces], p) == pytest.approx(expected, rel=1e-12)
    assert small.degrees @ values**2 == pytest.approx(graph.degrees @ values[pieces] ** 2)


@pytest.mark.parametrize("solver", SOLVERS)
@given(graph=graphs, dim=st.integers(1, 3), p=st.sampled_from([1, 0.8]))
def test_the_reported_energy_and_violation_are_those_of_the_answer(solver, graph, dim, p):
    found, W = embed(graph, dim, p=p, solver=solver), graph.scale * graph.to_sparse()
    Y = found.embedding.reshape(graph.size, dim)
    assert found.embedding.shape == (*graph.shape, dim)
    assert found.result.status == "finished"
    assert found.energy == pytest.approx(energy_by_hand(W, Y, p), abs=1e-9)
    assert found.violation == pytest.approx(np.abs(Y.T * W.sum(axis=1) @ Y - np.eye(dim)).max(), abs=1e-9)
    assert found.violation < 1e-9 or solver is SHORT


@given(graphs, seeds)
def test_refinement_never_raises_the_energy(graph, seed):
    start = np.random.default_rng(seed).normal(size=(graph.size, 2))
    energies = [record.energy for record in embed(graph, 2, start=start, solver=Pursuit(refinements=4)).result.history]
    assert energies == sorted(energies, reverse=True)
    assert energies[-1] < energies[0]


def test_refinement_moves_misplaced_nodes_home():
    W, truth = planted(0, (60, 60))
    wrong = np.where(np.arange(120) < 12, 1 - truth, truth)
    assert adjusted_rand_score(truth, embed(W, 1, pieces=wrong, solver=Pursuit(refinements=0)).labels(2)) < 0.7
    assert adjusted_rand_score(truth, embed(W, 1, pieces=wrong).labels(2)) == 1


@pytest.mark.parametrize("solver", SOLVERS)
@given(seed=seeds, scale=st.sampled_from([1e-300, 0.3, 7e250]))
def test_planted_clusters_are_recovered_at_any_scale(solver, seed, scale):
    W, truth = planted(seed)
    plain, scaled = embed(W, 2, solver=solver), embed(scale * W, 2, solver=solver)
    assert adjusted_rand_score(truth, plain.labels(3)) == 1
    assert np.array_equal(plain.labels(3), scaled.labels(3))
    assert scaled.energy == pytest.approx(plain.energy * scale**0.5, rel=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_backend_gives_the_same_embedding(solver, backend):
    problem = EmbeddingProblem(planted(1)[0], 2)
    expected, found = solve(problem, solver, "numpy"), solve(problem, solver, backend)
    assert np.abs(found.x - expected.x).max() < 2e-3 * np.abs(expected.x).max()
    assert found.backend == backend.description


@pytest.mark.parametrize("sizes", [(500, 500), (150, 300, 250, 400)])
def test_clusters_of_an_unweighted_graph_are_recovered(sizes):
    W, truth = planted(0, sizes, 0.1, 0.008)
    assert adjusted_rand_score(truth, embed(W > 0, len(sizes) - 1).labels(len(sizes))) > 0.98


def test_the_scale_does_not_break_ties():
    W = 0.7 * np.kron(np.eye(6), np.ones((5, 5))) + 0.1 * (np.eye(30, k=1) + np.eye(30, k=-1))
    assert all(np.array_equal(embed(W, 2).labels(3), embed(scale * W, 2).labels(3)) for scale in (0.1, 3, 1000))


def test_repeated_entries_add_up_as_floats():
    W = sparse.coo_array((np.full(4, 128, np.uint8), ([0, 0, 1, 1], [1, 1, 0, 0])))
    assert np.abs(embed(W, 1).embedding) == pytest.approx(512**-0.5)


def test_bregman_follows_the_published_formulas():
    W, lam, r = planted(2, (6, 7), 0.9, 0.2)[0].toarray(), 40.0, 9.0
    start, root = np.random.default_rng(0).normal(size=(13, 2)), np.sqrt(W.sum(axis=1))[:, None]
    M = np.array([W[i, j] * (np.eye(13)[i] - np.eye(13)[j]) for i, j in zip(*np.nonzero(np.triu(W)), strict=True)])

    def inner(T, r, count):
        d = b = np.zeros((len(M), 2))
        for _ in range(count):
            Y = np.linalg.solve(lam * M.T @ M + r * np.diag(root[:, 0] ** 2), r * root * T + lam * M.T @ (d - b))
            d = np.sign(M @ Y + b) * np.maximum(np.abs(M @ Y + b) - 1 / lam, 0)
            b = b + M @ Y - d
        return Y

    P, B = linalg.polar(root * (start - np.average(start, axis=0, weights=root[:, 0] ** 2)))[0], 0
    for _ in range(3):
        Y = inner(P - B, r, 5)
        P = linalg.polar(root * Y + B)[0]
        B = B + root * Y - P
    solver = Bregman(rounds=3, final=12, lam=lam, r=r, final_r=r / 3)
    assert solve(EmbeddingProblem(W, 2, start), solver).x == pytest.approx(inner(P - B, r / 3, 12), abs=1e-10)


def test_the_inner_problem_has_a_certificate_that_another_solver_confirms():
    graph, T = SparseGraph(planted(3)[0]), spectral.polar(np.random.default_rng(0).normal(size=(150, 2)))
    splitting = Splitting(graph, 2, 100.0, create_backend("scipy"), False, typical=0.7)
    problem = splitting.convex_problem(T, 60.0)
    ours = solve(problem, SplitBregman(splitting, splitting.at_rest(T), T, 60.0), "scipy", 1e-7)
    Y = ours.x.T
    assert ours.primal == pytest.approx(
        graph.energy(Y, 1) + 30 * ((np.sqrt(graph.degrees)[:, None] * Y - T) ** 2).sum()
    )
    assert ours.dual == pytest.approx(solve(problem, "halpern", tol=1e-7).primal, rel=1e-6)


def test_pursuit_gets_below_the_published_solver_on_a_photograph():
    whole = create_problem("small-photo")
    problem = EmbeddingProblem(GridGraph(whole.graph.weights[:, 10:34, 20:50], whole.graph.offsets, 1), 3)
    assert solve(problem).energy < problem.energy(problem.orthonormalised(solve(problem, "bregman").x))


def test_cholmod_and_superlu_agree(monkeypatch):
    A = SparseGraph(planted(0, (200, 200), 0.02)[0]).to_sparse() + 50 * sparse.eye_array(400)
    right = np.random.default_rng(0).normal(size=(400, 3))
    for least in 0, 10**9:
        monkeypatch.setattr(factors, "_LEAST_FOR_CHOLMOD", least)
        assert A @ factors.factorised(A)(right) == pytest.approx(right)


@pytest.mark.parametrize("solver", SOLVERS)
def test_components_and_isolated_nodes(solver):
    W, truth = planted(4, outside=0)
    found = embed(sparse.block_diag([W, np.zeros((900, 900))]), 2, solver=solver)
    assert found.energy < 1e-5
    assert adjusted_rand_score(truth, found.labels(3)[:150]) == 1
    assert np.abs(found.embedding[150:]).max() <= np.abs(found.embedding[:150]).max()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("W", [np.eye(4), np.ones((2, 2)), np.ones((400, 400)), sparse.eye_array(900)])
def test_graphs_without_structure_give_finite_answers(solver, W):
    found = embed(W, 1, solver=solver)
    assert np.isfinite(found.embedding).all()
    assert found.violation < 1e-9 or solver is SHORT


@pytest.mark.parametrize("start", [np.zeros((150, 3)), np.full((150, 3), 0.1), np.arange(150.0)[:, None] * [1, 2, 3]])
def test_a_start_that_lacks_channels_is_completed(start):
    assert embed(planted(0)[0], 3, start=start).violation < 1e-9


@pytest.mark.parametrize(
    ("W", "options", "message"),
    [
        ([[0, -1], [-1, 0]], {}, "negative"),
        ([[0, 1], [2, 0]], {}, r"not symmetric: \[0, 1\] is 1 and \[1, 0\] is 2"),
        (sparse.csr_array([[0, np.nan], [np.nan, 0]]), {}, "NaN"),
        ([[0, np.inf], [np.inf, 0]], {}, "infinite"),
        (np.ones((2, 3)), {}, "square"),
        (np.zeros((3, 3)), {}, "all zero"),
        (np.diag([1, 1, 0, 0]), {"dim": 2}, "2 nodes with a weight allows at most 1"),
        (np.ones((3, 3)), {"dim": 3}, "dim is 3, but a graph of 3 nodes allows at most 2"),
        (np.ones((3, 3)), {"dim": 0}, "dim must be"),
        (np.ones((3, 3)), {"start": np.ones((2, 1))}, "start has shape"),
        (np.ones((3, 3)), {"pieces": [4, 4, 4]}, "1 pieces allow at most 0"),
        (np.ones((3, 3)), {"p": 2}, "p must be a number from"),
        (np.ones((3, 3)), {"solver": "halpern"}, "it is for SaddleProblem.* bregman, pursuit"),
    ],
)
def test_bad_graphs_are_refused(W, options, message):
    with pytest.raises(InputError, match=message):
        embed(W, **{"dim": 1} | options)


@pytest.mark.parametrize(
    ("weights", "offsets", "message"),
    [
        (-np.ones((1, 3, 3)), [(0, 1)], "negative"),
        (np.full((1, 3, 3), np.nan), [(0, 1)], "finite"),
        (np.ones((1, 3, 3)), [(0, -1)], "lead down"),
        (np.ones((2, 3, 3)), [(0, 1)], "shaped"),
    ],
)
def test_bad_grids_are_refused(weights, offsets, message):
    with pytest.raises(InputError, match=message):
        GridGraph(weights, offsets)


def test_too_many_clusters_are_refused():
    with pytest.raises(InputError, match="k is 200"):
        embed(planted(0)[0], 2).labels(200)


@pytest.mark.parametrize("size", [30, 150])
def test_eigenmaps_solve_the_generalised_problem(size):
    W, truth = planted(5, (size,) * 3)
    found, D = eigenmaps(W, 16), np.diag(W.sum(axis=1))
    assert found.eigenvalues == pytest.approx(linalg.eigh(D - W, D)[0][1:17], abs=1e-7)
    assert (D - W) @ found.embedding == pytest.approx(D @ found.embedding * found.eigenvalues, abs=1e-6)
    assert adjusted_rand_score(truth, found.wsc(3)) == adjusted_rand_score(truth, found.ncut(3)) == 1
    assert adjusted_rand_score(truth, eigenmaps(W, 2).sc(3)) == 1


@pytest.mark.parametrize("graph", [planted(6, outside=0.03)[0], grid(3)], ids=["matrix", "grid"])
@pytest.mark.parametrize(("solver", "stop"), [(Pursuit(), 1), (SHORT, 10), (SHORT, 25)])
def test_a_resumed_run_ends_as_an_unbroken_one(graph, solver, stop, tmp_path):
    path, whole = tmp_path / "run.h5", embed(graph, 2, p=0.9, solver=solver)
    with pytest.warns(ConvergenceWarning, match="stopped"):
        embed(graph, 2, p=0.9, solver=solver, checkpoint=path, keep_every=1, callback=lambda r: r.iteration == stop)
    assert np.array_equal(resume(path).embedding, whole.embedding)
    saved = read_checkpoint(path)
    assert (saved.status, saved.history[-1].violation) == ("finished", whole.violation)
    assert np.array_equal(list(saved.iterates())[-1][1]["values"], whole.result.point["values"])
    assert resume(path, EmbeddingProblem(graph, 2, p=0.9)).energy == whole.energy
    with pytest.raises(InputError, match="not the problem"):
        resume(path, EmbeddingProblem(graph, 2, p=0.5))


@pytest.mark.parametrize(
    ("name", "stopped_at", "energy", "band"),
    [("pursuit", 1, 2.369468, 10), ("bregman", 25, 1.160384, 10), ("segment", 0, 0.451640, 6)],
)
def test_files_of_the_released_format_open_and_go_on(name, stopped_at, energy, band, tmp_path):
    """These files are never made again. Each holds three groups of nodes, or three bands of an image."""
    path = shutil.copy(Path(__file__).parent / "checkpoints" / "embedding" / f"v1-{name}.h5", tmp_path)
    assert read_checkpoint(path).history[-1].iteration == stopped_at
    assert (resume(path).labels(3) == np.arange(3).repeat(band)).all()
    saved = read_checkpoint(path)
    assert (saved.status, saved.history[-1].energy) == ("finished", pytest.approx(energy, rel=1e-3))


def test_a_problem_from_another_start_is_the_one_posed_with_it():
    graph, start = planted(2)[0], np.random.default_rng(0).normal(size=(30, 2))
    problem = EmbeddingProblem(graph, 2, pieces=(pieces := np.arange(150) // 5))
    assert np.array_equal(solve(problem.starting_at(start)).x, embed(graph, 2, start=start, pieces=pieces).embedding)
    assert problem.start is None
    with pytest.raises(InputError, match="start has shape"):
        problem.starting_at(start[1:])


def test_inspect_and_compare_show_energy_and_violation(tmp_path):
    found = embed(planted(7)[0], 2, checkpoint=(path := tmp_path / "run.h5"))
    shown = CliRunner().invoke(main, ["inspect", str(path), "--plot", str(tmp_path / "plot.png")]).output
    assert f"energy       {found.energy:.7g}, constraint violation" in shown
    assert json.loads(CliRunner().invoke(main, ["resume", str(path), "--json"]).output)["energy"] == found.energy
    comparison = compare(read_checkpoint(path).problem(), repeats=1, out=tmp_path)
    bregman, pursuit = Comparison.read(tmp_path / "comparison.h5").rows
    assert (bregman["solver"], bregman["status"], pursuit["primal"]) == ("bregman", "finished", found.energy)
    assert bregman["violation"] > 1e-3 > pursuit["violation"]
    assert "violation" in str(comparison)
    assert "Energy against time" in (tmp_path / "comparison.html").read_text()

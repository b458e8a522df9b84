"""Equation 12, which charges a background pixel once, however many templates lie over it:

    mu sum(x) + sum over pixels k of f_k max(0, 1 - (Ax)_k) + (1 - f_k) max over j of A_kj x_j.

The maximum needs a dual variable for each entry of A, so the problem is posed on some candidate columns only.
Where several of them lie over background, the maximum is a variable t_k in [0, 1], and the term is

    (1 - f_k) (t_k + sum over j of max(0, A_kj x_j - t_k)),

whose least value over t_k is the same. That leaves a linear program on boxes, in x followed by t.
"""

import numpy as np
from scipy import sparse

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, Indices
from saddlery.functions import Linear
from saddlery.operators import Matrix, TemplateBank
from saddlery_problems.covering.atoms import Atoms


def envelope_loss(foreground: Floats, background: Floats, values: Floats) -> float:
    return float(foreground @ np.maximum(1 - values.sum(axis=1), 0) + background @ values.max(axis=1))


def candidates_around(f: Floats, bank: TemplateBank, mu: float, chosen: Indices, union: Result) -> Indices:
    """The working set of equation 13, and the placements that would pay if covered background were free."""
    assert union.working_set is not None
    covered = np.minimum(bank.restrict(chosen).apply(np.ones(len(chosen))), 1)
    u = union.v - (1 - f) * covered
    columns, gains = np.empty(0, np.intp), np.empty(0)
    for k, template in enumerate(bank.arguments()["templates"]):  # singly, so that no array of all columns is made
        gain = -mu - TemplateBank([template], f.shape).adjoint(u).ravel()
        paying = np.flatnonzero(gain > 1e-6)
        columns, gains = bank.best_in_cells(np.r_[columns, paying + k * f.size], np.r_[gains, gain[paying]])
    return np.union1d(union.working_set, np.r_[chosen, bank.shortlist(columns, gains, 0)])


def envelope_problem(atoms: Atoms, mu: float) -> SaddleProblem:
    """K has a row for each atom, and then one for each entry of A that shares background with another."""
    A, foreground, background, _ = atoms
    shared = (background > 0) & (np.bincount(A.indices, minlength=len(background)) > 1)
    entries, worth = A[shared].tocoo(), background[shared]
    each, zeros = np.arange(entries.nnz), np.zeros(entries.nnz)
    own = sparse.coo_array((entries.data, (each, entries.col)), shape=(entries.nnz, A.shape[1]))
    maxima = sparse.coo_array((zeros - 1, (each, entries.row)), shape=(entries.nnz, len(worth)))
    g = Linear(np.r_[mu + A.T @ (background * ~shared), worth], 0.0, 1.0)
    slope = np.r_[np.ones_like(foreground), zeros]
    h = Linear(slope, np.r_[-foreground, zeros], np.r_[np.zeros_like(foreground), worth[entries.row]])
    return SaddleProblem(g, Matrix(sparse.block_array([[A, None], [own, maxima]])), h)


def envelope_dual(atoms: Atoms, v: Floats) -> Floats:
    """The paper's v, which prices uncovered foreground, from the dual point of `envelope_problem`."""
    worth = atoms.foreground
    return np.divide(-v[: len(worth)], worth, out=np.zeros_like(worth), where=worth > 0).clip(0, 1)[atoms.of_pixel]

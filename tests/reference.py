"""Answers computed from the definitions, with none of the product's code."""

import numpy as np
from scipy.optimize import linprog


def bank_matrix(templates, shape):
    matrix = np.zeros((*shape, len(templates), *shape))
    for k, template in enumerate(templates):
        for (i, j), value in np.ndenumerate(template):
            for row, column in np.ndindex(shape):
                y, x = row + i - template.shape[0] // 2, column + j - template.shape[1] // 2
                if 0 <= y < shape[0] and 0 <= x < shape[1]:
                    matrix[y, x, k, row, column] = value
    return matrix.reshape(shape[0] * shape[1], -1)


class Equation13:
    def __init__(self, foreground, templates, mu):
        self.shape = (len(templates), *foreground.shape)
        self.f, self.A = foreground.ravel(), bank_matrix(templates, foreground.shape)
        self.c = mu + self.A.T @ (1 - self.f)

    def x_of(self, placements, values=1.0):
        x = np.zeros(self.shape)
        x[tuple(placements.T)] = values
        return x.ravel()

    def primal(self, x):
        """Of one x, or of each row of many."""
        return x @ self.c + np.maximum(0, 1 - x @ self.A.T) @ self.f

    def dual(self, v):
        fv = self.f * v.ravel()
        return fv.sum() + np.minimum(0, self.c - self.A.T @ fv).sum()

    def optimum(self):
        m = len(self.f)
        return linprog(np.r_[self.c, self.f], -np.c_[self.A, np.eye(m)], -np.ones(m), bounds=(0, 1)).fun


def box_optimum(problem):
    """By HiGHS, for Linear g and h on bounded boxes: h*(Kx) is the larger of two linear terms in each row."""
    K, g, h = problem.K.matrix, problem.g, problem.h
    m = len(K)
    left = np.vstack([np.c_[bound[:, None] * K, -np.eye(m)] for bound in (h.lower, h.upper)])
    right = np.r_[h.lower * h.slope, h.upper * h.slope]
    bounds = [*zip(g.lower, g.upper, strict=True), *[(None, None)] * m]
    return linprog(np.r_[g.slope, np.ones(m)], left, right, bounds=bounds).fun

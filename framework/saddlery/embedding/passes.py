"""Compiled passes over a graph's links. In NumPy each of them takes five to ten times as long."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Floats, Indices
from saddlery.jit import jit


class Links(NamedTuple):
    """Planes for a grid, with each pair once; or else the rows of a symmetric sparse matrix."""

    planes: NDArray[np.float32]
    """planes[o, i] joins node i to node i + steps[o], and is zero where that is no neighbour."""
    steps: Indices
    starts: Indices
    ends: Indices
    weights: Floats


@jit()
def cuts(links: Links, pieces: Indices, order: Indices, count: int) -> tuple[Any, Any, Any]:
    """CSR arrays that, plus their transpose, sum the weights between pieces. `order` lists the nodes piece by piece."""
    planes, steps, starts, ends, weights = links
    total, seen = np.zeros(count), np.empty(count, np.intp)
    rows, columns, sums = np.zeros(count + 1, np.intp), np.empty(16 * count, np.intp), np.empty(16 * count)
    place = 0
    for a in range(count):
        found = 0
        while place < len(order) and pieces[order[place]] == a:
            first, last, place = order[place], order[place], place + 1
            while place < len(order) and order[place] == last + 1 and pieces[last + 1] == a:
                last, place = last + 1, place + 1
            for o in range(len(steps)):
                plane, step = planes[o], steps[o]
                for i in range(first, min(last + 1, len(pieces) - step)):
                    b = pieces[i + step]
                    if b != a and plane[i] > 0:
                        if total[b] == 0:
                            seen[found], found = b, found + 1
                        total[b] += plane[i]
            for e in range(starts[first], starts[last + 1]):
                b = pieces[ends[e]]
                if b > a:
                    if total[b] == 0:
                        seen[found], found = b, found + 1
                    total[b] += weights[e]
        rows[a + 1] = rows[a] + found
        if rows[a + 1] > len(sums):
            columns, sums = np.concatenate((columns, columns)), np.concatenate((sums, sums))
        for k in range(found):
            columns[rows[a] + k], sums[rows[a] + k] = seen[k], total[seen[k]]
            total[seen[k]] = 0
    return sums[: rows[-1]], columns[: rows[-1]], rows


@jit()
def joined(first: Indices, second: Indices, count: int, least: int) -> Indices:
    """Take the pairs in turn, and join two sets if one has under `least` nodes. Returns each node's set, from 0."""
    parent, size = np.arange(count), np.ones(count, np.intp)
    for e in range(len(first)):
        a, b = first[e], second[e]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        if a != b and (size[a] < least or size[b] < least):
            parent[max(a, b)], size[min(a, b)] = min(a, b), size[a] + size[b]
    found = 0
    for i in range(count):  # a parent comes before its children, and so has its number already
        if parent[i] == i:
            parent[i], found = found, found + 1
        else:
            parent[i] = parent[parent[i]]
    return parent


@jit()
def _around(links: Links, pieces: Indices, i: int, total: Floats, seen: Indices) -> int:
    """Add node i's weights to `total` by piece. Returns how many pieces it has listed in `seen`."""
    planes, steps, starts, ends, weights = links
    found, sides = 0, 2 * len(steps)
    for slot in range(sides + starts[i + 1] - starts[i]):
        if slot < sides:
            j = i + steps[slot >> 1] * (1 - 2 * (slot & 1))
            w = planes[slot >> 1, min(i, j)] if 0 <= j < len(pieces) else 0.0
        else:
            j, w = ends[starts[i] + slot - sides], weights[starts[i] + slot - sides]
        if w > 0:
            if total[pieces[j]] == 0:
                seen[found], found = pieces[j], found + 1
            total[pieces[j]] += w
    return found


@jit()
def move(links: Links, pieces: Indices, degrees: Floats, values: Floats, pulls: Floats, sweeps: int) -> Indices:
    """Move each node in turn to the neighbouring piece where the Lagrangian is lowest. `pieces` changes in place.

    `pulls` is values times the constraint's multiplier. Returns a mark for each node: 0 if its piece holds it firmly,
    or else a number for the channel and the direction in which it is pulled away.
    """
    count, dim = values.shape
    total, seen, marks = np.zeros(count), np.empty(count, np.intp), np.zeros(len(pieces), np.intp)
    reward = np.zeros(count)
    for a in range(count):
        for c in range(dim):
            reward[a] += values[a, c] * pulls[a, c] / 2
    for _ in range(sweeps):
        for i in range(len(pieces)):
            found, best, lowest = _around(links, pieces, i, total, seen), pieces[i], np.inf
            for k in range(-1, found if found > 1 or total[best] == 0 else -1):
                a = pieces[i] if k < 0 else seen[k]
                cost = -degrees[i] * reward[a]
                for b in seen[:found]:
                    for c in range(dim):
                        cost += total[b] * abs(values[a, c] - values[b, c])
                if cost < lowest - 1e-9 * abs(cost):
                    best, lowest = a, cost
            pieces[i], marks[i], strongest = best, 0, total[best] / 2
            for c in range(dim):
                force = degrees[i] * pulls[best, c]
                for b in seen[:found]:
                    force += total[b] * np.sign(values[b, c] - values[best, c])
                if abs(force) > strongest:
                    marks[i], strongest = 1 + 2 * c + (force > 0), abs(force)
            for b in seen[:found]:
                total[b] = 0
    return marks

"""Looking at an image for objects of one size and polarity, and searching for those that show the most."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from saddlery.arrays import Floats, Indices, parts
from saddlery.threads import in_threads
from saddlery_problems.objects import evidence
from saddlery_problems.objects.contours import DIAMETER, Points, bent, placed_templates, strangeness
from saddlery_problems.objects.dictionary import Dictionary
from saddlery_problems.objects.posed import Grey, Polarity, Request, busiest, resized
from saddlery_problems.objects.seeds import Edges

MOST_ZOOM = 2.5

_AT_ONCE = 3000
"""Outlines."""

_GLIMPSE = 170
"""The side of the window that the search looks at, in working pixels."""


def _leaders(found: Points, sizes: Floats, scores: Floats) -> Indices:
    """A quick choice of the best outline in each place."""
    order = np.argsort(-scores)[: np.count_nonzero(scores > -1.5)]
    centres = found[order].mean(axis=1).round()
    reaches = (0.4 * DIAMETER * np.exp(sizes[order])).round().astype(int).tolist()
    rows, columns = centres.imag.astype(int), centres.real.astype(int)
    taken, leaders = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1), bool), []
    for j, row, column, reach in zip(order, rows.tolist(), columns.tolist(), reaches, strict=True):
        if not taken[row, column]:
            taken[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1] = True
            leaders.append(j)
    return np.array(leaders, np.intp)


class Look(NamedTuple):
    points: Points
    measures: evidence.Measures
    cues: dict[str, Floats]
    scores: Floats
    """The log odds that each outline is an object's."""
    leaders: Indices

    @property
    def polygons(self) -> Floats:
        """The outlines as (row, column) points of the working image."""
        return np.stack([self.points.imag, self.points.real], axis=-1).astype(np.float64) - DIAMETER

    @classmethod
    def at(
        cls,
        image: Grey,
        noise: float,
        shape: str | Dictionary,
        least: float,
        greatest: float,
        spread: float,
        typical: float = 1.0,
    ) -> Self:
        """For bright objects in a working image with this noise.

        The sizes are shares of `DIAMETER`; `spread` is as for `cues`.
        """
        edges = Edges.of(np.pad(image, DIAMETER, "symmetric"))
        starts, reaches = placed_templates(image, shape, least * DIAMETER, greatest * DIAMETER)

        def plausible(some: slice) -> list[NDArray[Any]]:
            m = evidence.measures(edges, points := bent(edges, starts[some], reaches[some]))
            kept = (m.support > 0.3) & (m.relief > 1.6 * noise)
            return [values[kept] for values in (points, *m._replace(size=m.size - math.log(typical)))]

        found, *columns = map(np.concatenate, zip(*in_threads(plausible, parts(len(starts), _AT_ONCE)), strict=True))
        m = evidence.Measures(*columns)
        look = cls(found, m, {}, np.empty(0), np.empty(0, np.intp))
        odd = strangeness(found, shape) if isinstance(shape, Dictionary) else None
        # What is typical is taken first from the sharpest outlines, and then from those that this favours.
        trust = m.support**8 * np.exp(-((((np.abs(m.size) - spread).clip(0)) / 0.25) ** 2))
        for _ in range(2):
            if not trust.any():
                break
            cues = evidence.cues(m, trust, spread)
            scores = np.asarray(sum(weight * cues[name] for name, weight in evidence.WEIGHTS.items()))
            if odd is not None:
                scores += evidence.STRANGENESS * (odd - evidence.typical_of(odd, trust))
            look, trust = (
                cls(found, m, cues, scores, _leaders(found, m.size + math.log(typical), scores)),
                np.zeros(len(scores)),
            )
            trust[look.leaders] = expit(scores[look.leaders])
        return look


def oriented(image: Grey, polarity: Polarity) -> Grey:
    return image if polarity == "bright" else 1 - image


def _glimpse(request: Request, scale: float, side: int) -> tuple[Grey, float]:
    """The working image's busiest window, and the share of all its edges that lie there."""
    coarse = min(scale, 1.0)
    image = resized(request.grey, request.shape_at(coarse))
    window, share = busiest(image, (round(side * coarse / scale),) * 2, max(2 * coarse / scale, 0.8))
    return resized(image[window], tuple(max(1, round(n * scale / coarse)) for n in image[window].shape)), share


def _conviction(look: Look) -> Floats:
    """The area of each leader, counted by how clear an object it is. Scores alone are relative to the other leaders."""
    m = evidence.Measures(*(values[look.leaders] for values in look.measures))
    clarity = ((m.alignment + m.support) / 2 - 0.55).clip(0) ** 2 * expit(look.scores[look.leaders]) ** 4
    return np.asarray(np.exp(2 * m.size) * (1 - m.beyond) * clarity * np.sqrt(m.relief))


def _middle_size(look: Look) -> float:
    """The median diameter of the convincing objects, as a share of `DIAMETER`."""
    sure = look.leaders[look.scores[look.leaders] > 0]
    return math.exp(np.median(look.measures.size[sure])) if len(sure) else 1.0


def survey(request: Request) -> tuple[float, Polarity]:
    """The typical diameter and the polarity, as far as they are not given."""
    steps = math.floor(math.log(max(min(request.shape_at(1.0)) / 15, 1), 1.8))
    ladder = [request.diameter] if request.diameter else [9 * 1.8**step for step in range(steps + 1)]
    polarities: list[Polarity] = [request.polarity] if request.polarity else ["bright", "dark"]
    noise, rough = request.noise(), request.family if request.shape in ("rod", "learned") else "disk"

    def tried(diameter: float) -> tuple[float, float, Polarity]:
        scale = min(DIAMETER / diameter, MOST_ZOOM)
        image, share = _glimpse(request, scale, _GLIMPSE)
        looks = (Look.at(oriented(image, one), noise * min(scale, 1), rough, 0.75, 1.35, 0.25) for one in polarities)
        return max(
            (_conviction(look).sum() / (share * scale**2), _middle_size(look) * DIAMETER / scale, polarity)
            for polarity, look in zip(polarities, looks, strict=True)
        )

    _, diameter, polarity = max(in_threads(tried, ladder))
    if request.diameter:
        return request.diameter, polarity
    scale = min(DIAMETER / diameter, MOST_ZOOM)
    image = oriented(_glimpse(request, scale, 2 * _GLIMPSE)[0], polarity)
    look = Look.at(image, noise * min(scale, 1), request.family, 0.55, 1.8, 0.25)
    return round(_middle_size(look) * DIAMETER / scale, 1), polarity  # as it is printed, to be pasted back

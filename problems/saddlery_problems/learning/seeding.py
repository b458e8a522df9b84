"""New templates. A shape lies inside the foreground wherever it occurs, so it is what those places share."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from saddlery import deadline
from saddlery.arrays import Floats, parts
from saddlery.workspace import Workspace
from saddlery_problems.learning.halves import fit, place
from saddlery_problems.learning.layout import Layout, Placement
from saddlery_problems.learning.matching import Matcher, Matches
from saddlery_problems.learning.problem import LearningProblem
from saddlery_problems.learning.pruning import Substitutes
from saddlery_problems.objects.pieces import Mask
from saddlery_problems.objects.poses import poses
from saddlery_problems.objects.sampling import Spots

_VOTERS = 7
_TWINS = 0.94
_ALL = np.s_[:, :]


def _nearness(side: int, radius: float) -> Floats:
    steps = np.arange(side) - side // 2
    return np.asarray(np.exp(-np.add.outer(steps**2, steps**2) / radius**2))


def _part_at_centre(mask: Mask) -> Mask:
    """The component with the most pixels near the middle."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    nearness = _nearness(len(mask), len(mask) / 6)
    return labels == 1 + np.bincount(labels.ravel(), nearness.ravel())[1:].argmax() if count else mask


def framed(shape: Mask, size: int) -> tuple[Mask, tuple[int, ...]]:
    """As much of the shape as fits a template's frame, in its middle; and where the frame's centre lies in `shape`."""
    padded, centre = np.pad(shape, size), []
    for axis in 1, 0:
        profile = padded.sum(axis=axis)
        held = np.convolve(profile, np.ones(size, int), "valid")
        best = np.flatnonzero(held == held.max())
        centre.append(int(best[len(best) // 2]))
    return padded[centre[0] : centre[0] + size, centre[1] : centre[1] + size], tuple(
        at - size + size // 2 for at in centre
    )


def _common(views: Floats, size: int) -> Mask:
    """What most views show. In a crowd, where much is foreground by chance, nearly all must."""
    seen = np.isfinite(views).sum(axis=0)
    votes = np.nansum(views, axis=0)
    share = 0.7 if votes.sum() < 0.4 * seen.sum() else 0.85
    return framed(_part_at_centre((votes >= share * seen) & (seen >= 2)), size)[0]


def _source(problem: LearningProblem, place: int) -> Matches:
    return Matches(np.argmin([[abs(pose.scale - 1) for pose in problem.poses]], axis=1), np.array([place]), np.ones(1))


def _voted(matcher: Matcher, shape: Mask, size: int) -> Mask:
    """What the shape's best matches share. The very best may be its own source, so the second sets the standard."""
    if not shape.any() or len((matches := matcher.matches(shape, 0.3, _VOTERS)).places) < 2:
        return np.zeros_like(shape)
    return _common(matcher.views(matches.only(matches.scores >= 0.8 * matches.scores[1]), size), size)


def from_pair(matcher: Matcher, problem: LearningProblem, place: int) -> Mask:
    """Starts from what the foreground at `place` shares with its one best match, so it finds rare shapes too."""
    size, source = problem.size, _source(problem, place)
    if not (patch := _part_at_centre(matcher.views(source, size // 2)[0] == 1)[:size, :size]).any():
        return patch
    matches, width = matcher.matches(patch, 0.25, 8), problem.canvas.shape[1]
    distances = np.hypot(matches.places // width - place // width, matches.places % width - place % width)
    if not len((other := matches.only(np.flatnonzero(distances > size / 4)[:1])).places):
        return np.zeros_like(patch)
    return _voted(matcher, _common(np.concatenate([matcher.views(one, size) for one in (source, other)]), size), size)


def from_outline(matcher: Matcher, problem: LearningProblem, place: int) -> Mask:
    """Starts from a short stretch of the outline at `place`, which may be all that shows of a shape in a crowd."""
    size = problem.size
    nearness = _nearness(size // 2 * 2 + 1, size / 3.5)
    patch = ((matcher.views(_source(problem, place), size // 2)[0] == 1) * nearness * (nearness > 0.05))[:size, :size]
    if not patch.any() or len((matches := matcher.matches(patch, 0.3, _VOTERS)).places) < 2:
        return np.zeros(patch.shape, bool)
    return _voted(matcher, _voted(matcher, _common(matcher.views(matches, size), size), size), size)


def are_twins(problem: LearningProblem, one: Mask, other: Mask) -> bool:
    """Whether a pose between the given ones takes one to the other. Finer poses would pay, but are no new shape."""
    points, centre = np.argwhere(one), np.mean(other.nonzero(), axis=1, keepdims=True)
    spread = max(problem.scales) / min(problem.scales)
    scale = float(np.clip(math.sqrt(other.sum() / len(points)), 1 / spread, spread))
    if (least := _TWINS * max(int(other.sum()), scale**2 * len(points))) >= scale**2 * len(points):
        return False
    turns = 120 if problem.turns > 4 else problem.turns
    turned = np.array([pose.to_image for pose in poses(turns, [scale], problem.mirror)])
    levels, offsets = np.pad(other, 1).astype(np.float32), (points - points.mean(axis=0)).T
    for some in parts(len(turned), 1 + 100_000 // len(points)):
        rows, columns = (turned[some] @ offsets + centre + 1).swapaxes(0, 1)
        if scale**2 * (Spots(rows, columns, levels.shape).of(levels) > 0.3).sum(axis=1).max() > least:
            return True
    return False


def _is_plainly_new(layout: Layout, shape: Mask, matches: Matches) -> bool:
    """Whether several places show nearly all of its outline, although no template is like it."""
    twins = (are_twins(layout.problem, shape, layout.templates[k]) for k in layout.used)
    return int(np.sum(matches.scores > 0.85)) >= _VOTERS and not any(twins)


def inserted(workspace: Workspace[LearningProblem], matcher: Matcher, layout: Layout, shape: Mask) -> Layout:
    """With the shape placed where it matches and then fitted, if that lowers the energy."""
    if not shape.any():
        return layout
    trial, matches = layout.copy(), matcher.matches(shape, 0.35, layout.canvas.worth.size)
    k = trial.append(shape)
    for pose, at in zip(matches.poses.tolist(), matches.places.tolist(), strict=True):
        deadline.require_time()
        placement = Placement(k, pose, at)
        if trial.canvas.example_at[at] >= 0 and trial.balance(placement, 0)[0] < trial.problem.mu + 0.35 * len(
            trial.pixels(placement)
        ):
            trial.offer(placement)
    if k in trial.used and trial.energy < layout.energy + 0.7 * trial.price(k):
        trial = fit(workspace, trial, [k])
    if not trial.beats(layout) and _is_plainly_new(layout, shape, matches):
        trial = place(workspace, trial)  # single exchanges cannot undo a template that covers several objects
    for twin in trial.used if len(trial.problem.poses) > 1 and k in trial.used else []:
        if twin != k and are_twins(trial.problem, trial.templates[k], trial.templates[twin]):
            if (single := Substitutes(trial).without(trial, twin, layout.energy - trial.energy)) is None:
                return layout
            trial = single
    return trial if trial.beats(layout) else layout


def troubled_place(matcher: Matcher, layout: Layout, tried: list[int], random: np.random.Generator) -> int | None:
    """A place that the layout explains badly, away from those that were tried."""
    problem, canvas = layout.problem, layout.canvas
    cell = max(problem.size // 4, 2)
    wrong = canvas.view((matcher.mask != (layout.depth > 0)) & matcher.known, _ALL)
    rows, columns = np.divmod(np.flatnonzero(wrong), canvas.shape[1])
    shape = tuple(n // cell + 1 for n in canvas.shape)
    counts = np.bincount(rows // cell * shape[1] + columns // cell, minlength=shape[0] * shape[1]).reshape(shape)
    trouble = ndimage.correlate(counts, np.ones((3, 3), int), mode="constant") * (counts > 0)
    usual = np.quantile(trouble[trouble > 0], 0.1) if trouble.any() else 0
    for row, column in (divmod(at, canvas.shape[1]) for at in tried):
        trouble[max(row // cell - 1, 0) : row // cell + 2, max(column // cell - 1, 0) : column // cell + 2] = 0
    if len(cells := np.flatnonzero(trouble > usual + problem.mu / 3)):
        trouble = trouble - usual
    elif not len(cells := np.flatnonzero(trouble > problem.mu)):  # equal objects stand out from no usual level
        return None
    # Not the worst: that is a clump, and a shape shows best where it lies alone.
    chosen = random.choice(
        cells, p=(weights := trouble.flat[cells].clip(None, np.median(trouble.flat[cells])) ** 2) / weights.sum()
    )
    near = (abs(rows // cell - chosen // shape[1]) <= 1) & (abs(columns // cell - chosen % shape[1]) <= 1)
    return int(canvas.flat(round(rows[near].mean()), round(columns[near].mean())))


def unions(layout: Layout) -> Iterator[Mask]:
    """Of the pairs of placements that recur often enough to pay for a template of their own."""
    problem, placed = layout.problem, sorted(layout.placed.values())
    if len(placed) < 2:
        return
    points = np.array([divmod(placement.place, layout.canvas.shape[1]) for placement in placed])
    counts, examples = Counter[tuple[int, ...]](), dict[tuple[int, ...], tuple[Placement, Placement]]()
    coarse = 1 if len(problem.poses) == 1 else 4
    for i, j in KDTree(points).query_pairs(problem.size * max(problem.scales), np.inf, output_type="ndarray").tolist():
        step = problem.poses[placed[i].pose].to_template @ (points[j] - points[i])
        key = placed[i].template, placed[j].template, *np.rint(step / coarse).astype(int).tolist()
        counts[key] += 1
        examples.setdefault(key, (placed[i], placed[j]))
    uses = Counter(placement.template for placement in placed)
    for key, count in counts.most_common(8):
        k, other = key[:2]
        freed = sum(layout.price(one) for one in {k, other} if uses[one] <= 1.2 * count)
        if count > 1 and 1.5 * count * problem.mu + freed > layout.price(k) + layout.price(other):
            first, second = examples[key]
            pixels = [*layout.pixels(first), *layout.pixels(second)]
            union = np.isin(problem.frame_at(first.pose, first.place, problem.size), pixels)
            if (shape := framed(union, problem.size)[0]).sum() > 0.95 * union.sum():
                yield shape

import signal
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace
from itertools import pairwise

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.optimize import linprog
from scipy.signal import fftconvolve

from saddlery import ConvergenceWarning, InputError, resume, solve
from saddlery.workspace import Workspace
from saddlery_problems import cover, find_objects, variants
from saddlery_problems.learning import canvas, splitting
from saddlery_problems.learning.halves import place, template_problem
from saddlery_problems.learning.layout import Layout, Placement
from saddlery_problems.learning.learned import learn_templates, pose_learning
from saddlery_problems.learning.moves import alternate
from saddlery_problems.objects.dictionary import Dictionary, read_dictionary

Y, X = np.mgrid[-7:8, -7:8]
RING, CROSS = (np.hypot(X, Y) < 7.3) & (np.hypot(X, Y) > 3.5), (abs(X) < 2) | (abs(Y) < 2)
ELL, WEDGE, BAR = (X < -3) | (Y > 3), abs(X) <= (Y + 7) / 2, X < -3
SHAPES = [RING, CROSS, ELL]


def scene(shapes, seed, shape=(100, 100), count=18, noise=0.03):
    """The shapes in turn, at places that are at least 11 pixels apart."""
    random, image, places = np.random.default_rng(seed), np.zeros(shape, bool), np.empty((0, 2))
    while len(places) < count:
        template = shapes[len(places) % len(shapes)]
        row, column = place = random.integers(0, np.subtract(shape, template.shape))
        if np.linalg.norm(places - place, axis=1).min(initial=99) >= 11:
            image[row : row + template.shape[0], column : column + template.shape[1]] |= template > 0
            places = np.vstack([places, place])
    return image ^ (random.random(shape) < noise)


def iou(a, b):
    shared = np.rint(fftconvolve(a * 1.0, b[::-1, ::-1] * 1.0)).max()
    return shared / (a.sum() + b.sum() - shared)


def worst_iou(shapes, templates):
    return min(max(iou(shape, template) for template in templates) for shape in shapes)


def same(one, other):
    pairs = zip(one.templates, other.templates, strict=True)
    return all(np.array_equal(a, b) for a, b in pairs) and np.array_equal(one.placements, other.placements)


@pytest.fixture(scope="module")
def examples():
    return [scene(SHAPES, seed) for seed in range(3)]


@pytest.fixture(scope="module")
def learned(examples):
    return learn_templates(examples, size=21)


def test_the_shapes_and_their_number_are_found_from_nothing(learned):
    assert worst_iou(SHAPES, learned.templates) > 0.97
    assert (learned.counts, learned.origins, learned.result.status) == ([18] * 3, [None] * 3, "finished")


def test_the_energy_is_the_covering_objective_and_the_price_of_the_templates(examples, learned):
    problem = learned.result.problem
    depths = np.zeros((len(examples), 160, 160))
    for example, k, _, row, column in learned.placements:
        rows, columns = np.nonzero(learned.templates[k]) - np.c_[np.array(learned.templates[k].shape) // 2]
        depths[example, rows + row + 30, columns + column + 30] += 1
    f, depths = np.array(examples, float), depths[:, 30:130, 30:130]
    prices = problem.mu * len(learned.placements) + problem.nu * sum(map(np.sum, learned.templates))
    assert learned.result.energy == pytest.approx(prices + np.sum(f * (depths == 0) + (1 - f) * depths))


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.2]), st.booleans(), st.sampled_from([1, 1, 3]), st.booleans())
def test_the_energy_never_rises(seed, noise, soft, turns, started):
    random = np.random.default_rng(seed)
    blobs = [ndimage.gaussian_filter(random.normal(size=(13, 13)), 2) > -0.02 for _ in range(2)]
    f = scene([*blobs, RING], seed, (60, 70), 9, noise)
    f = ndimage.gaussian_filter(f * 1.0, 0.7).clip(0, 1) if soft else f
    options = {"start": [RING, WEDGE, random.random((9, 9))], "grow": True} if started else {}
    problem = pose_learning(f, 17, seed, turns=turns, mu=random.uniform(3, 20), **options).problem
    energies = [record.energy for record in solve(problem, backend="scipy").history]
    assert all(after <= before + 1e-9 for before, after in pairwise(energies))
    assert energies[-1] < energies[0]


def test_the_same_seed_gives_the_same_dictionary(examples, learned):
    assert same(learn_templates(examples, size=21), learned)


def test_both_halves_run_on_every_backend(backend):
    problem = pose_learning(scene(SHAPES, 5, (70, 70), 12), start=[RING, CROSS, ELL & (Y > -6)]).problem
    layout = alternate(Workspace(problem, backend), Layout(problem, problem.start, range(3), []))
    assert len(layout.placed) == 12
    assert iou(layout.templates[2], ELL) > 0.93


def test_the_template_half_is_the_linear_program_with_the_roles_swapped():
    problem = pose_learning(np.pad(np.ones((12, 14)), 9), start=[np.ones((8, 8))], size=8, nu=1.5).problem
    places = (
        problem.canvas.flat(*(problem.canvas.corners[0] + at))
        for at in [(13, 13), (14, 14), (15, 16), (16, 17), (17, 19)]
    )
    layout = Layout(problem, problem.start, [0], [Placement(0, 0, int(at)) for at in places])
    worth, penalty, B = problem.canvas.worth, problem.canvas.penalty, np.zeros((problem.canvas.worth.size, 64))
    for placement in layout.placed.values():
        B[placement.place + problem.warps[0].offsets, problem.warps[0].sources] += 1
    costs, A = 1.5 + penalty @ B, B[worth > 0]
    best = linprog(np.r_[costs, np.ones(len(A))], -np.c_[A, np.eye(len(A))], -np.ones(len(A)), bounds=(0, 1))
    part, columns, settled = template_problem(layout, [0])
    T = np.zeros(64)
    T[settled], T[columns] = 1, solve(part, tol=1e-8).x[:-1]
    assert len(columns) > 5
    assert costs @ T + (1 - A @ T).clip(0).sum() == pytest.approx(best.fun, rel=1e-6)


def test_a_layout_keeps_its_energy_through_changes(learned):
    problem, point = learned.result.problem, learned.result.point
    layout = Layout(problem, point["templates"], point["origins"], map(Placement._make, point["placements"]))
    for key in list(layout.placed)[::3]:
        k, pose, place = layout.placed[key]
        layout.offer(Placement((k + 1) % 3, pose, place + 1), slack=400)
    assert layout.energy > learned.result.energy
    assert layout.energy == pytest.approx(problem.assess(layout.arrays()).energy)


def test_absent_templates_go_and_a_rare_one_is_built_from_others():
    stem_and_ring = np.hstack([BAR[:, :3], RING])
    images = [scene([RING, BAR], 1, noise=0), scene([stem_and_ring], 2, (40, 40), 1, noise=0)]
    pruned = learn_templates(images, start=[WEDGE, RING, stem_and_ring, CROSS, BAR])
    assert sorted(pruned.origins) == [1, 4]
    assert sorted(pruned.placements[pruned.placements[:, 0] == 1, 1]) == [0, 1]


def test_a_start_grows_only_if_asked(examples):
    assert learn_templates(examples, 21, start=[RING]).origins == [0]
    grown = learn_templates(examples, 21, start=[RING], grow=True)
    assert sorted(grown.origins, key=str) == [0, None, None]


@pytest.mark.parametrize(
    "shapes",
    [
        [BAR, ELL, ELL | (Y < -4)],
        [np.hypot(X, Y) < 5.5, np.hypot(X, Y) < 7.3],
        [abs(X - Y) < 1.5, abs(np.hypot(X, Y) - 6.5) < 0.8],
        [np.hypot(abs(X) - 4.5, Y) < 3, WEDGE],
        [RING] * 8 + [WEDGE] + [CROSS] * 9,
    ],
    ids=["nested", "similar", "thin", "in two parts", "rare"],
)
def test_hard_sets_of_shapes(shapes):
    found = learn_templates([scene(shapes, seed, (120, 120), noise=0.02) for seed in range(4)], size=21)
    assert worst_iou(shapes, found.templates) > 0.9
    assert len(found.templates) == len({shape.tobytes() for shape in shapes})


def grid(shapes, across, step=28):
    cells = [np.pad(shapes[k % len(shapes)], (5, step - 20)) for k in range(across**2)]
    return np.block([cells[row : row + across] for row in range(0, across**2, across)])


DISK, SQUARE = np.hypot(X, Y) < 7.5, (abs(X) < 7) & (abs(Y) < 7)


@pytest.mark.parametrize("size", [17, 21, 27])
def test_like_shapes_on_a_grid_do_not_share_a_template(size):
    found = learn_templates(grid([DISK, SQUARE], 12), size, backend="scipy")
    assert (found.counts, found.explained) == ([72, 72], 1)


def placed(backend, image, template, size):
    problem = pose_learning(image, size, start=[template], grow=True).problem
    workspace = Workspace(problem, backend)
    return workspace, place(workspace, Layout(problem, problem.start, [0], []))


@pytest.mark.parametrize(("shapes", "areas"), [([DISK, SQUARE], [169, 177]), ([DISK & SQUARE], [157])])
def test_a_template_is_split_if_its_placements_are_of_two_kinds(backend, shapes, areas):
    layout = splitting.in_two(*placed(backend, grid(shapes, 6), DISK & SQUARE, 21), 0)
    assert sorted(layout.templates[k].sum() for k in layout.used) == areas


@pytest.mark.parametrize(("across", "rings"), [(2, 1), (8, 4)])
def test_a_block_of_equal_parts_becomes_one_part_if_the_energy_falls(backend, across, rings):
    layout = splitting.as_one_part(*placed(backend, grid([RING], across), grid([RING], 2), 45), 0)
    assert (layout.templates[0].sum(), len(layout.placed)) == (rings * RING.sum(), across**2 / rings)


@pytest.mark.parametrize("size", [3, 5, 7])
def test_equal_dots_are_a_shape(size):
    dots = np.zeros((150, 150), bool)
    for row, column in np.random.default_rng(0).integers(0, 147, (40, 2)):
        dots[row : row + 2, column : column + 2] = True
    found = learn_templates(dots, size, backend="scipy")
    assert (found.counts, found.explained) == ([40], 1)


def test_one_template_stands_for_its_turns_and_scales():
    shape = np.kron(ELL & (Y > -4), np.ones((3, 3)))[::2, ::2]
    poses = variants(shape, 8, [1, 1.3])
    image = scene(poses, 0, (230, 230), len(poses), noise=0.01)
    found = learn_templates(image, 36, turns=8, scales=[1, 1.3], backend="scipy")
    assert len(found.templates) == 1
    assert worst_iou(poses, found.variants()) > 0.8


def test_examples_of_any_sizes_are_covered_in_bands(monkeypatch):
    monkeypatch.setattr(canvas, "_BAND", 10_000)
    images = [scene(SHAPES, seed, shape, 9) for seed, shape in enumerate([(60, 130), (120, 50), (70, 70), (90, 60)])]
    found = learn_templates(images, size=21)
    assert len(found.result.problem.canvas.bands) > 1
    assert np.bincount(found.placements[:, 0]).tolist() == [9] * 4


def test_memory_does_not_grow_with_images_times_templates(monkeypatch):
    monkeypatch.setattr(canvas, "_BAND", 10_000)
    start = [one for shape in (ELL, WEDGE, BAR) for one in variants(shape, 12)]

    def peak(images, templates):
        tracemalloc.start()
        learn_templates([scene([ELL], 0, count=4)] * images, 25, start=start[:templates], backend="scipy", tol=0.1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(8, 36) - peak(8, 1) < 1.5 * (peak(2, 36) - peak(2, 1))


def test_a_killed_run_resumes_to_the_same_dictionary(examples, learned, tmp_path):
    np.save(tmp_path / "examples.npy", examples)
    script = (
        "import numpy, pathlib, time; from saddlery_problems.learning.learned import learn_templates;"
        "learn_templates(numpy.load('examples.npy'), 21, checkpoint='run.h5', checkpoint_every=0,"
        "callback=lambda record: record.iteration and (pathlib.Path('ready').touch(), time.sleep(60)))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        while not (tmp_path / "ready").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    resumed = resume(tmp_path / "run.h5")
    assert same(resumed, learned)
    assert [r.energy for r in resumed.result.history] == [r.energy for r in learned.result.history]


def test_ctrl_c_keeps_the_dictionary_so_far(examples, learned, tmp_path):
    def interrupt(record):
        if record.iteration == 1:
            signal.raise_signal(signal.SIGINT)

    with pytest.warns(ConvergenceWarning, match="interrupted"):
        early = learn_templates(examples, 21, checkpoint=tmp_path / "run.h5", callback=interrupt)
    assert early.templates
    assert same(resume(tmp_path / "run.h5"), learned)


def test_a_saved_dictionary_finds_the_objects_of_a_new_image(learned, tmp_path):
    learned.save(tmp_path / "shapes.h5")
    read, image = read_dictionary(tmp_path / "shapes.h5"), scene(SHAPES, 77)
    assert all(map(np.array_equal, read.templates, learned.templates))
    assert len(find_objects(image, read)) == len(cover(image, read.variants(), read.mu).placements) == 18
    with pytest.raises(InputError, match="sizes are fixed"):
        find_objects(image, read, diameter=12)
    with h5py.File(tmp_path / "shapes.h5", "r+") as file:
        assert (file.attrs["format"], file.attrs["version"]) == (b"saddlery dictionary", 1)
        assert np.array_equal(file["templates/2"], learned.templates[2])
        file.attrs["version"] = 2
    with pytest.raises(InputError, match="format version 2"):
        read_dictionary(tmp_path / "shapes.h5")


def outlined_scene(shapes, seed, cell=60, across=3):
    random, labels = np.random.default_rng(seed), np.zeros((cell * across,) * 2, int)
    for number in range(across**2):
        poses = variants(shapes[number % len(shapes)], 17, [random.uniform(0.9, 1.1)])
        turned = poses[random.integers(len(poses))] > 0
        row, column = np.multiply(divmod(number, across), cell) + (cell - np.array(turned.shape)) // 2
        labels[row : row + turned.shape[0], column : column + turned.shape[1]][turned] = 3 * number + 1
    return labels


def photographed(labels):
    random = np.random.default_rng(0)
    levels = np.append(0, random.uniform(0.4, 1, labels.max()))[labels]
    texture = 1 + ndimage.gaussian_filter(random.normal(size=labels.shape), 3)
    return ndimage.gaussian_filter((0.1 + levels) * texture, 1) + random.normal(0, 0.01, labels.shape)


def matched(labels, objects):
    masks = list(objects.masks())
    truths = (labels == number for number in np.unique(labels)[1:])
    return sum(any((truth & mask).sum() > 0.7 * (truth | mask).sum() for mask in masks) for truth in truths)


def test_outlined_objects_give_a_family_for_masks_and_photographs(tmp_path):
    y, x = np.mgrid[-16:17, -16:17]
    shapes = [(abs(x) <= (y + 16) / 2.5), (abs(x) < 16) & (abs(y) < 6)]
    family = learn_templates(labels=[outlined_scene(shapes, seed) for seed in range(2)], backend="scipy")
    assert family.outlined
    assert 2 <= len(family.templates) <= 3
    assert worst_iou(shapes, family.variants()) > 0.85
    new = outlined_scene(shapes, 9)
    for image, method in (new > 0, "silhouettes"), (photographed(new), "outlines"):
        objects = find_objects(image, family, backend="scipy", checkpoint=tmp_path / method)
        assert (objects.settings["method"], len(objects), matched(new, objects)) == (method, 9, 9)
        assert np.array_equal(resume(tmp_path / method).labels, objects.labels)
    assert len(find_objects(new > 0, replace(family, diameter=None), backend="scipy")) == 9


def test_outlined_worms_are_traced_as_tubes():
    y, x = np.mgrid[-14:15, -35:36]
    worms = [abs(y - bend * np.cos(x / 20)) < 3.3 - (x / 24) ** 2 for bend in (0, 8)]
    labels = outlined_scene(worms, 0, cell=90, across=2)
    stack = labels == np.unique(labels)[1:, None, None]
    objects = find_objects(
        photographed(new := outlined_scene(worms, 1, 90, 2)), learn_templates(labels=[stack], backend="scipy")
    )
    assert (objects.settings["method"], len(objects), matched(new, objects)) == ("worms", 4, 4)


IMAGE, LABELS = scene([RING], 0, (50, 50), 3), np.pad(RING, 10).astype(int)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"examples": [np.zeros((50, 50))], "size": 9}, "blank"),
        ({"examples": [np.ones((50, 50))], "size": 9}, "blank"),
        ({"examples": [np.random.default_rng(0).random((50, 50)) < 0.03], "size": 9}, "no shape recurs"),
        ({"examples": [], "size": 9}, "empty"),
        ({"size": 9}, "examples must be a list"),
        ({"examples": [IMAGE], "size": 51}, "larger than the examples"),
        ({"examples": [IMAGE], "size": 2.5}, "size must be a whole number"),
        ({"examples": [IMAGE]}, "give size"),
        ({"examples": [IMAGE, 255 * IMAGE], "size": 9}, r"example 1 must lie in \[0, 1\]"),
        ({"examples": [IMAGE * np.nan], "size": 9}, "NaN"),
        ({"examples": [IMAGE[None]], "size": 9}, "must be 2-D"),
        ({"examples": [IMAGE], "start": [RING], "size": 9}, "exceeds the size"),
        ({"examples": [IMAGE], "start": [RING, 0 * RING]}, "template 1 is all zero"),
        ({"examples": [IMAGE], "start": [np.ones((40, 40))]}, "no starting template pays"),
        ({"examples": [IMAGE], "size": 21, "nu": 0}, "nu must be"),
        ({"examples": [IMAGE], "size": 21, "scales": [0]}, "scales must be"),
        ({"examples": [IMAGE], "size": 21, "turns": 5000}, "from 1 to 360"),
        ({"examples": [IMAGE], "labels": [LABELS]}, r"shape \(35, 35\), but their image has \(50, 50\)"),
        ({"examples": [IMAGE] * 2, "labels": [LABELS]}, "do not match"),
        ({"labels": [0 * LABELS]}, "blank"),
        ({"labels": [LABELS / 2]}, "whole numbers"),
        ({"labels": [RING]}, "touches the border"),
        ({"labels": [LABELS], "size": 21}, "without start, size and grow"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        learn_templates(**arguments)


def test_a_dictionary_checks_what_it_holds():
    with pytest.raises(InputError, match="template 0"):
        Dictionary(templates=[RING & False], counts=[1], turns=1, scales=[1], mirror=False)

import itertools

import numpy as np
import pytest
from PIL import Image
from scipy import optimize
from skimage import color, data

from saddlery import ConvergenceWarning, InputError, TooLargeError, resume
from saddlery_problems.flattening import flatten, flattening_problem, intrinsic
from saddlery_problems.flattening.model import window

PHOTO = data.astronaut()[100:220:3, 150:300:3]


def halves(shape=(40, 60), noise=4.0):
    """Two colours, without and with noise."""
    clean = np.where(np.arange(shape[1])[:, None] < shape[1] // 2 + 1, [200, 60, 50], [60, 120, 200]) + np.zeros(
        (shape[0], 1, 1)
    )
    return clean, np.rint(clean + np.random.default_rng(0).normal(0, noise, clean.shape)).astype(np.uint8)


def test_the_whole_window_gives_the_stated_minimum():
    """Against an edge list built from the definition, and a bounded least-squares solver on the dual."""
    image = PHOTO[10:16, 20:27] / 255
    features = color.rgb2lab(image) * [0.3, 1, 1]
    pixels = np.arange(42).reshape(6, 7)
    pairs = [(p, q) for p, q in itertools.combinations(np.ndindex(6, 7), 2) if np.abs(np.subtract(p, q)).max() <= 5]
    w = np.array([0.4 / 255 * np.exp(-np.sum((features[p] - features[q]) ** 2) / 50) for p, q in pairs])
    M = np.array([np.eye(42)[pixels[p]] - np.eye(42)[pixels[q]] for p, q in pairs]) * w[:, None]
    flat = flatten(image, pairs=60, tol=1e-7)
    objective = 0.0
    for f, x in zip(image.reshape(-1, 3).T, flat.image.reshape(-1, 3).T, strict=True):
        flows = optimize.lsq_linear(1e3 * M.T, 1e3 * (f - f.mean()), (-1, 1), "bvls").x
        np.testing.assert_allclose(x, f - M.T @ flows, atol=1e-4)
        objective += np.sum((x - f) ** 2) / 2 + np.abs(M @ x).sum()
    assert flat.result.primal == pytest.approx(objective, rel=1e-5)


@pytest.mark.parametrize(("pairs", "limit"), [(4, 3.0), (12, 1.5)])
def test_a_sparse_window_stands_for_the_whole_one(pairs, limit):
    assert window(pairs)[1].sum() == pytest.approx(60)
    image = data.astronaut()[100:160, 200:260].astype(np.float32) / 255
    sparse, whole = (255 * flatten(image, pairs=count, backend="scipy").image for count in (pairs, 60))
    assert np.std(sparse - whole) < limit < np.std(255 * image - whole) / 2


def test_every_backend_gives_the_same_certified_answer(backend):
    found, known = flatten(PHOTO, backend=backend), flatten(PHOTO, backend="numpy", tol=1e-5)
    assert found.result.solver == "accelerated"
    assert found.result.gap <= 1e-3
    assert found.result.dual <= known.result.primal
    assert known.result.dual <= found.result.primal
    assert np.abs(found.image.astype(int) - known.image).max() <= 1


def test_another_solver_agrees():
    assert np.abs(flatten(PHOTO, solver="halpern").image.astype(int) - flatten(PHOTO).image).max() <= 1


@pytest.mark.parametrize("max_pixels", [10**6, 300])
def test_noise_goes_and_the_edge_stays_sharp(max_pixels):
    clean, noisy = halves()
    flat = flatten(noisy, max_pixels=max_pixels)
    assert np.prod(flat.result.shape[1:]) <= max_pixels
    assert np.std(flat.image - clean) < 1
    assert np.abs(flat.image - clean).max() < 15


def test_smoothing_keeps_a_faint_line_that_flattening_fades():
    image = np.rint(np.random.default_rng(0).normal(140, 2, (40, 40))).astype(np.uint8)
    image[:, 19:22] -= 35
    flat, smooth = (flatten(image, smooth=smooth).image.astype(float) for smooth in (False, True))
    assert flat[:, 5].mean() - flat[:, 20].mean() < 12
    assert smooth[:, 5].mean() - smooth[:, 20].mean() > 25
    assert smooth[:, :15].std() < 0.6


def test_strength_zero_changes_nothing_and_more_is_flatter():
    np.testing.assert_array_equal(flatten(PHOTO, 0).image, PHOTO)
    variation = [np.abs(np.diff(flatten(PHOTO, s).image.astype(int), axis=0)).sum() for s in (0.3, 1, 3)]
    assert variation[0] > variation[1] > variation[2]


@pytest.mark.parametrize(
    ("dtype", "unit"), [("u2", 257), (">u2", 257), ("f4", 1 / 255), ("f2", 1 / 255), ("f8", 1 / 255)]
)
def test_every_depth_gives_the_same_picture_in_its_own_type(dtype, unit):
    image = (PHOTO * float(unit)).astype(dtype)
    flat = flatten(image).image
    assert flat.dtype == intrinsic(image).reflectance.dtype == image.dtype
    assert np.abs(flat.astype(float) / unit - flatten(PHOTO).image).max() < 1.5
    assert len(np.unique(flat)) > 256


@pytest.mark.parametrize(("dtype", "unit"), [("u2", 16), ("i8", 1), ("f8", 1), ("f4", 1e-9), ("f8", 1e30)])
def test_an_image_far_from_its_types_white_is_taken_at_its_own_scale(dtype, unit):
    assert np.abs(flatten((PHOTO * float(unit)).astype(dtype)).image / unit - flatten(PHOTO).image).max() < 3


@pytest.mark.parametrize("max_pixels", [10**6, 500])
@pytest.mark.parametrize(("dtype", "unit", "offset"), [("u2", 4, 30000), ("u2", 1, 3000), ("f4", 1e-4, 0.5)])
def test_a_narrow_range_on_an_offset_is_flattened_at_its_own_contrast(dtype, unit, offset, max_pixels):
    image = (PHOTO * float(unit) + offset).astype(dtype)
    flat, usual = (flatten(given, max_pixels=max_pixels).image.astype(float) for given in (image, PHOTO))
    assert np.std((flat - offset) / unit - usual) < 1
    parts = intrinsic(image, max_pixels=max_pixels)
    np.testing.assert_allclose(parts.reflectance * parts.shading, image, rtol=1e-6)


def test_hidden_colours_do_not_set_the_scale():
    image = np.dstack([PHOTO * np.uint16(4) + 30000, np.full(PHOTO.shape[:2], 65535, np.uint16)])
    image[:, 30:, 3] = 0
    one, two = (flatten(given).image[:, :30].astype(int) for given in (image, image * (image[..., 3:] > 0)))
    assert np.abs(one - two).max() <= 4


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("max_pixels", [10**6, 500])
@pytest.mark.parametrize("channels", [1, 3])
def test_alpha_is_kept_and_hidden_colours_do_not_bleed(channels, max_pixels, smooth):
    alpha = np.zeros(PHOTO.shape[:2], np.uint8)
    alpha[5:-5, 7:-7], alpha[10:-10, 12:-12] = 128, 255
    image = np.dstack([PHOTO[..., :channels], alpha])
    other = np.where(alpha[..., None] > 0, image, 0)
    one, two = (flatten(given, smooth=smooth, max_pixels=max_pixels).image for given in (image, other))
    np.testing.assert_array_equal(one[..., -1], alpha)
    assert np.abs(one.astype(int) - two)[alpha > 0].max() <= 1


AWKWARD = {
    "one pixel": PHOTO[:1, :1],
    "tiny": PHOTO[:2, :3],
    "grey": PHOTO[..., 0],
    "one channel": PHOTO[..., :1],
    "row": np.tile(PHOTO[:1], (1, 60, 1)),
    "column": np.tile(PHOTO[:, :2, 0], (60, 1)),
    "constant": np.full((9, 12, 3), 0.3),
    "black": np.zeros((9, 12), np.uint16),
    "white": np.full((9, 12, 4), 255, np.uint8),
    "clear": np.dstack([PHOTO, 0 * PHOTO[..., 0]]),
    "mask": PHOTO[..., 0] > 128,
    "signed": PHOTO.astype(np.int16) - 100,
    "negative": -1.0 - PHOTO,
    "hot pixel": np.pad([[1e4]], 20) + 0.25,
    "view": PHOTO[::-1, ::2],
}


@pytest.mark.parametrize("max_pixels", [10**6, 50])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_images(name, max_pixels):
    image, before = AWKWARD[name], AWKWARD[name].copy()
    flat, parts = flatten(image, smooth=True, max_pixels=max_pixels), intrinsic(image, max_pixels=max_pixels)
    np.testing.assert_array_equal(image, before)
    assert (flat.image.shape, flat.image.dtype, flat.result.status) == (image.shape, image.dtype, "converged")
    assert image.min() <= flat.image.min() <= flat.image.max() <= image.max()
    assert (parts.reflectance.shape, parts.reflectance.dtype) == (image.shape, image.dtype)
    assert parts.shading.min() > 0
    np.testing.assert_allclose(parts.reflectance * parts.shading, image, rtol=1e-6)


def test_a_pillow_image_with_a_palette_is_taken_by_its_colours():
    picture = Image.fromarray(PHOTO).quantize(64)
    np.testing.assert_array_equal(flatten(picture).image, flatten(np.asarray(picture.convert("RGB"))).image)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros(5), {}, "rows, columns"),
        (np.zeros((0, 4)), {}, "rows, columns"),
        (np.zeros((3, 8, 8)), {}, "last axis"),
        (np.full((4, 4), np.nan), {}, "NaN"),
        (np.full((4, 4), np.inf), {}, "infinite"),
        (np.zeros((4, 4), complex), {}, "real numbers"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.ma.masked_equal(np.eye(3), 1), {}, "masked"),
        ("photo.png", {}, "real numbers"),
        (PHOTO, {"strength": -1}, "strength"),
        (PHOTO, {"pairs": 5}, "4, 12, 60"),
        (PHOTO, {"max_pixels": 0}, "max_pixels"),
        (PHOTO, {"smooth": "yes"}, "smooth"),
    ],
)
def test_bad_input_is_refused(image, options, message):
    with pytest.raises(InputError, match=message):
        flatten(image, **options)


def test_a_problem_beyond_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 2**27}))
    with pytest.raises(TooLargeError, match="max_pixels"):
        flattening_problem(data.astronaut(), pairs=60)


@pytest.mark.parametrize(("tool", "part"), [(flatten, "image"), (intrinsic, "shading")])
@pytest.mark.parametrize("backend_name", ["scipy", "native", "opencl"])
def test_a_stopped_run_resumes_to_the_same_answer(tool, part, backend_name, tmp_path):
    image, options = np.dstack([PHOTO, PHOTO[..., 0]]) * np.uint16(257), {"backend": backend_name, "max_pixels": 1500}
    with pytest.warns(ConvergenceWarning):
        tool(image, checkpoint=tmp_path / "run.h5", callback=lambda record: record.iteration > 0, **options)
    np.testing.assert_array_equal(getattr(resume(tmp_path / "run.h5"), part), getattr(tool(image, **options), part))


def lit_squares(shadow):
    random, (rows, columns) = np.random.default_rng(5), np.indices((100, 140))
    reflectance = random.uniform(0.2, 0.9, (5, 7, 3)).repeat(20, axis=0).repeat(20, axis=1)
    shading = 0.65 + 0.3 * np.sin(rows / 30) * np.cos(columns / 25)
    shading *= np.where(0.8 * rows + columns > 110, shadow, 1)
    return reflectance * shading[..., None] + random.normal(0, 0.002, reflectance.shape), reflectance


def error(estimate, truth):
    return np.linalg.norm(estimate * np.vdot(estimate, truth) / np.vdot(estimate, estimate) - truth)


@pytest.mark.parametrize(
    ("shadow", "channels", "max_pixels"), [(1, 3, 10**6), (0.5, 3, 10**6), (1, 1, 10**6), (1, 3, 8000)]
)
def test_intrinsic_recovers_the_reflectance(shadow, channels, max_pixels):
    image, truth = (array[..., :channels] for array in lit_squares(shadow))
    parts = intrinsic(image, max_pixels=max_pixels)
    assert error(parts.reflectance, truth) < 0.25 * error(image, truth)
    assert np.abs(parts.shading - parts.light[..., None]).max() < 1e-12
    assert 0.99 < parts.reflectance.max() <= 1 + 1e-12

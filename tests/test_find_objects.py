"""`find_objects` on scenes whose objects are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from skimage import data, draw

from saddlery import ConvergenceWarning, InputError, resume, solve
from saddlery.testing.strategies import generators, shapes
from saddlery_problems import find_objects, variants
from saddlery_problems.objects.pieces import pieces_inside
from saddlery_problems.objects.polygons import footprints_inside, generous
from saddlery_problems.objects.posed import resized
from saddlery_problems.objects.selection import footprints, selected, selection_problem


def painted(masks, levels=1.0, noise=0.04):
    image = ndimage.gaussian_filter(np.max(masks * np.reshape(levels, (-1, *[1] * masks[0].ndim)), axis=0), 0.7)
    return image + np.random.default_rng(0).normal(0, noise, image.shape)


def assert_found(objects, masks, least=0.8):
    found = np.array(list(objects.masks())).reshape(len(objects), masks[0].size)
    assert len(found) == len(masks)
    for mask in np.reshape(masks, (len(masks), -1)):
        assert ((found & mask).sum(axis=1) / (found | mask).sum(axis=1)).max() >= least


def ellipsoid(shape, centre, radii):
    offsets = (axis - at for axis, at in zip(np.ogrid[tuple(map(slice, shape))], centre, strict=True))
    return sum((d / r) ** 2 for d, r in zip(offsets, np.broadcast_to(radii, len(shape)), strict=True)) <= 1


PACKED = np.array(
    [ellipsoid((130, 150), (22 + 21 * i, 22 + 24 * j + 12 * (i % 2)), 12.5) for i in range(5) for j in range(5)]
)
CLUMP = np.array([ellipsoid((90, 120), centre, 15) for centre in [(30, 40), (36, 58), (55, 47), (60, 95)]])


@pytest.mark.parametrize("polarity", ["bright", "dark"])
def test_packed_objects_are_split_by_their_edges_without_hints(polarity):
    domes = np.max([mask * (0.5 + ndimage.distance_transform_edt(mask) / 24) for mask in PACKED], axis=0)
    image = domes + np.random.default_rng(0).normal(0, 0.04, domes.shape)
    objects = find_objects(image if polarity == "bright" else -image)
    assert_found(objects, PACKED, 0.65)
    assert (objects.settings["polarity"], objects.settings["method"]) == (polarity, "outlines")
    assert objects.settings["diameter"] == pytest.approx(25, rel=0.15)


def test_dim_and_hollow_objects_beside_bright_ones():
    masks = np.array([ellipsoid((80, 200), (40, 25 + 37 * k), (11, 14)) for k in range(5)])
    image = painted(masks, [1, 1, 0.15, 1, 1], 0.01) - 0.7 * ellipsoid((80, 200), (40, 136), 6)
    assert_found(find_objects(image, "ellipse", 25, "bright"), masks)


def test_overlapping_objects_keep_their_whole_outlines_under_uneven_light():
    across = np.linspace(0, 1, 120)
    objects = find_objects(painted(CLUMP) * (0.7 + 0.5 * across) + 0.4 * across, diameter=30, spacing=0.5)
    assert_found(objects, CLUMP, 0.88)
    depth = np.sum(list(objects.masks()), axis=0)
    np.testing.assert_array_equal(objects.labels > 0, depth > 0)
    for row, mask, truth in zip(objects.table, objects.masks(), CLUMP, strict=True):
        assert list(row) == objects.columns
        assert mask[objects.labels == row["id"]].all()
        assert (row["y"], row["x"]) == pytest.approx(np.argwhere(truth).mean(axis=0), abs=1.1)
        assert row["hidden"] == pytest.approx((CLUMP.sum(axis=0)[truth] > 1).mean(), abs=0.07)
        assert (row["area"], row["area_um2"], row["border"]) == (mask.sum(), mask.sum() / 4, False)


def test_an_object_cut_by_the_border_is_marked():
    masks = np.array([ellipsoid((70, 100), centre, 14) for centre in [(3, 30), (40, 35), (42, 72)]])
    objects = find_objects(painted(masks, [1, 0.3, 0.9]), diameter=28)
    assert_found(objects, masks)
    assert [row["border"] for row in objects.table] == [True, False, False]
    assert objects.table[0]["area"] == pytest.approx(masks[0].sum(), rel=0.1)
    assert [row["intensity"] for row in objects.table] == pytest.approx([1, 0.3, 0.9], abs=0.1)


def worm(middle, angle, bend):
    along = np.linspace(-1, 1, 200)
    line = complex(*middle) + np.cumsum(np.exp(1j * (angle + bend * np.sin(2 * along)))) * 0.5
    line -= line[100] - complex(*middle)
    rows, columns = np.ogrid[:200, :220]
    return (np.abs((rows + 1j * columns)[..., None] - line) <= 1 + 4 * np.sqrt(1 - along**2)).any(axis=2)


WORMS = np.array(
    [worm((60, 60), 0.3, 0), worm((62, 66), 1.7, 0.3), worm((140, 150), 1.2, 1.1), worm((50, 165), 2.4, -0.7)]
)


@pytest.mark.parametrize("hints", [{}, {"diameter": 33, "polarity": "dark"}, {"foreground": WORMS.any(axis=0)}])
def test_crossing_and_bent_worms(hints):
    rim = np.arange(220) < 9  # of a dark well, cut off by the border
    objects = find_objects(1 - 0.6 * painted(WORMS) - 0.9 * rim, "worm", **hints)
    assert_found(objects, WORMS, 0.7)
    assert [row["length"] for row in objects.table] == pytest.approx([100] * 4, rel=0.16)


@pytest.mark.parametrize(("shape", "radii"), [("ball", 9), ("ellipsoid", (7.5, 7.5, 12))])
@pytest.mark.parametrize("diameter", [None, 18])
def test_a_volume_with_long_voxels(shape, radii, diameter):
    centres = [(16, 18, 18), (20, 29, 24), (32, 20, 46), (34, 44, 40)]
    masks = np.array([ellipsoid((48, 60, 64), centre, radii)[::2] for centre in centres])
    objects = find_objects(painted(masks), shape, diameter, spacing=(1, 0.5, 0.5))
    assert_found(objects, masks, 0.68)
    np.testing.assert_allclose(
        [[row[f"{a}_um"] for a in "zyx"] for row in objects.table], np.divide(centres, 2), atol=0.7
    )
    assert [row["diameter_um"] for row in objects.table] == pytest.approx([9] * 4, rel=0.12)


def test_own_templates_are_found_turned_and_mirrored():
    hook = np.zeros((15, 11))
    hook[:, :3] = hook[-3:] = hook[:2, :6] = 1
    image, masks = np.zeros((60, 70)), np.zeros((3, 60, 70), bool)
    masks[0, 5:20, 5:16], masks[1, 30:41, 10:25], masks[2, 32:47, 21:32] = hook, np.rot90(hook), hook[:, ::-1]
    dictionary = variants(hook, turns=4, mirror=True)
    assert len(dictionary) == 8
    assert_found(find_objects(image + masks.any(axis=0), dictionary), masks, 1)
    assert len(variants(np.ones((5, 5)), turns=4, scales=[1, 2], mirror=True)) == 2


SPOT = np.array([ellipsoid((200, 200), (100, 100), 5)])
BARS = np.array([np.pad(np.ones((8, 50), bool), ((12 + 25 * k, 75 - 25 * k), (20, 30))) for k in range(3)])
SIZES = np.array(
    [ellipsoid((140, 260), (20 + 30 * (k // 3), 20 + 30 * (k % 3)), 8) for k in range(9)]
    + [ellipsoid((140, 260), (70, 170), 55)]
)
GRID = np.array([ellipsoid((160, 160), (15 + 25 * i, 15 + 25 * j), 9) for i in range(6) for j in range(6)])
RARE = np.array([ellipsoid((64, 128, 128), (16, at, at), 5) for at in (20, 45)])
FAT = np.array([ndimage.binary_dilation(mask, iterations=4) for mask in WORMS[2:]])


@pytest.mark.parametrize(
    ("image", "masks", "hints"),
    [
        (painted(SPOT, noise=0.08), SPOT, {}),
        (SPOT[0], SPOT, {}),
        (painted(BARS), BARS, {"shape": "rod"}),
        (SIZES.any(axis=0), SIZES, {}),
        (SIZES.any(axis=0), SIZES, {"diameter": (10, 150)}),
        (ndimage.label(GRID.any(axis=0))[0], GRID, {}),
        (painted(RARE, noise=0.17), RARE, {"diameter": 10}),
        (painted(FAT), FAT, {"shape": "worm"}),
    ],
    ids=["spot in noise", "spot", "long rods", "mixed sizes", "wide range", "labels", "rare balls", "fat worms"],
)
def test_plain_scenes_are_counted_right(image, masks, hints):
    assert_found(find_objects(image, **hints), masks, 0.6)


def test_a_hot_pixel_and_pasted_settings_change_nothing():
    usual, hot = find_objects(data.coins()), data.coins().astype(np.uint16)
    hot[5, 5] = 65535
    assert len(find_objects(hot)) == len(usual)
    pasted = {name: float(f"{usual.settings[name]:.1f}") for name in ("diameter", "mu")}
    assert find_objects(data.coins(), polarity="bright", **pasted).table == usual.table


def test_the_form_of_the_array_does_not_matter():
    coins = data.coins()
    expected = find_objects(coins).labels
    for same in (
        coins / 255,
        coins.astype(np.uint16) * 257,
        np.dstack([coins] * 3 + [coins * 0 + 255]),
        coins[..., None],
    ):
        np.testing.assert_array_equal(find_objects(same).labels, expected)


def test_a_lower_price_finds_more_and_a_range_bounds_the_sizes():
    usual = find_objects(data.coins())
    assert len(find_objects(data.coins(), mu=10 * usual.settings["mu"])) == 0 < len(usual) == 24
    assert len(find_objects(data.coins(), mu=0)) >= 24
    assert 0 < len(large := find_objects(data.coins(), diameter=(55, 70))) < 24
    assert min(row["diameter"] for row in large.table) > 0.85 * 55


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ("disk", (90, 80)),
        ("rod", (3, 200)),
        ("worm", (90, 80)),
        ("worm", (1, 1)),
        ("ball", (20, 30, 30)),
        ("ball", (1, 9, 9)),
    ],
)
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("diameter", [None, 12])
def test_blank_images_have_no_objects(shape, size, noise, diameter):
    objects = find_objects(np.random.default_rng(0).normal(5, noise, size), shape, diameter if max(size) > 6 else None)
    assert (objects.table, objects.labels.any(), objects.labels.shape) == ([], False, size)


@pytest.mark.parametrize(
    ("image", "shape"),
    [
        (data.coins(), "ellipse"),
        (painted(CLUMP), "disk"),
        (painted(WORMS), "worm"),
        (ellipsoid((20,) * 3, (9,) * 3, 6), "ball"),
    ],
    ids=["outlines", "silhouettes", "worms", "volumes"],
)
def test_each_method_resumes_to_the_same_objects(image, shape, tmp_path):
    with pytest.warns(ConvergenceWarning):
        find_objects(image, shape, checkpoint=tmp_path / "run.h5", time_limit=0)
    assert resume(tmp_path / "run.h5").table == find_objects(image, shape).table != []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image": np.ones(5)}, "its shape is"),
        ({"image": np.full((9, 9), np.inf)}, "infinite"),
        ({"image": np.ones((9, 9), complex)}, "real numbers"),
        ({"shape": "ball"}, "in 2-D the shape must be"),
        ({"image": np.ones((9, 9, 9)), "shape": "worm"}, "in 3-D the shape must be"),
        ({"shape": []}, "templates is empty"),
        ({"diameter": 1}, "from 3 to"),
        ({"diameter": (9, 5)}, "between its start"),
        ({"polarity": "light"}, "polarity"),
        ({"foreground": np.ones((3, 3))}, "has shape"),
        ({"foreground": np.full((9, 9), 255)}, r"in \[0, 1\]"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"spacing": (1, 1, 1)}, "spacing to match"),
    ],
)
def test_bad_arguments_are_named(change, cause):
    with pytest.raises(InputError, match=cause):
        find_objects(**{"image": np.eye(9)} | change)


@given(random=generators, count=st.integers(0, 7))
def test_the_selection_is_equation_13_with_a_cost_for_each_placement(random, count):
    cover, worth, costs = random.random((count, 40)) < 0.3, random.random(40).round(1), 4 * random.random(count)
    problem = selection_problem(sparse.csr_array(cover.astype(np.float32)), worth, costs)
    result = solve(problem, atol=1e-9)
    chosen, objective = selected(problem, result)

    def value(x):
        return x @ costs + np.maximum(1 - x @ cover, 0) @ (worth * cover.any(axis=0))

    assert objective == pytest.approx(value(np.isin(np.arange(count), chosen).astype(float)))
    assert result.dual - 1e-9 <= min(value(np.array(x, float)) for x in np.ndindex((2,) * count)) <= objective + 1e-9


@given(old=shapes(30), new=shapes(30), random=generators)
def test_resizing_keeps_a_level_and_stays_in_range(old, new, random):
    np.testing.assert_allclose(resized(np.full(old, 3), new), np.full(new, 3), rtol=1e-5)
    assert np.abs(resized(random.uniform(-1, 1, old), new)).max() <= 1


def test_a_polygon_has_the_pixels_whose_centres_lie_inside():
    ring = np.exp(2j * np.pi * np.arange(90) / 90)
    polygon = np.c_[20.3 + 9 * ring.imag, 18.6 + 14 * ring.real]
    polygons = np.array([polygon, polygon[::-1] - [17, 9], polygon * (1 + 0.4 * np.cos(np.arange(90)))[:, None] + 3.1])
    expected = [draw.polygon2mask((40, 45), one).ravel() for one in polygons]
    np.testing.assert_array_equal(footprints(pieces_inside(polygons), (40, 45)).toarray(), expected)
    np.testing.assert_array_equal(footprints_inside(polygons, (40, 45)).toarray(), expected)
    grown = footprints_inside(generous(np.array([polygon, polygon[::-1]])), (40, 45)).toarray()
    assert (grown >= expected[0]).all()
    assert (grown.sum(axis=1) > expected[0].sum()).all()

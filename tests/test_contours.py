import itertools
import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from scipy import ndimage
from skimage import data, measure, segmentation

from saddlery import InputError
from saddlery.cli import main
from saddlery_problems.contours import network
from saddlery_problems.contours.edges import local_edges
from saddlery_problems.contours.halfdiscs import ANGLES, device_of, half_disc_distances
from saddlery_problems.contours.hierarchies import hierarchy
from saddlery_problems.contours.methods import METHODS
from saddlery_problems.contours.pipeline import first_regions
from saddlery_problems.contours.regions import Regions
from saddlery_problems.contours.views import SCALES, View
from saddlery_problems.embedding.photos import photo_of
from saddlery_problems.embedding.scores import region_scores

PHOTO = data.coffee()[::5, ::5]


def scene(rows=72, columns=96):
    """A disc on two grounds, with noise."""
    y, x = np.indices((rows, columns)) / np.reshape([rows, columns], (2, 1, 1))
    truth = np.where(np.hypot(y - 0.5, x - 0.45) < 0.27, 2, x + 0.3 * y > 0.7)
    colours = np.array([[60, 90, 190], [70, 170, 80], [220, 70, 50]])[truth]
    return (colours + np.random.default_rng(0).normal(0, 8, colours.shape)).clip(0, 255).astype(np.uint8), truth


@cache
def of_photo(method):
    return hierarchy(PHOTO, method)


@pytest.mark.parametrize(("radius", "shape"), [(3, (4, 150)), (5, (13, 9)), (5, (1, 2))])
def test_half_discs_agree_with_the_definition(backend, radius, shape):
    histograms = np.random.default_rng(radius).dirichlet([0.3] * 5, shape).transpose(2, 0, 1).astype(np.float32)
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    disc = (np.hypot(y, x) <= radius) & (np.hypot(y, x) > 0)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(histograms, ((0,), (radius,), (radius,)), "symmetric"), disc.shape, axis=(1, 2)
    )
    for found, angle in zip(half_disc_distances(histograms, radius, device_of(backend)), ANGLES, strict=True):
        side = np.round(y * np.cos(angle) - x * np.sin(angle), 9)
        one, other, whole = (windows[..., mask].sum(axis=-1) for mask in (disc & (side > 0), disc & (side < 0), disc))
        assert found == pytest.approx(((one - other) ** 2 / whole).sum(axis=0) / disc.sum(), abs=1e-5)


def test_local_edges_are_thin_and_follow_a_change_of_texture_alone():
    y, x = np.indices((80, 120))
    edges = local_edges(np.sin(np.where(x < 60, y, x) * 1.3) + np.random.default_rng(0).normal(0, 0.1, x.shape))
    assert 0 <= edges.min() < edges.max() <= 1
    assert np.abs(np.median(edges.argmax(axis=1)) - 60) <= 3
    assert np.mean(edges > 0) < 0.4


def test_a_layer_is_a_convolution():
    x = np.random.default_rng(0).normal(size=(1, 5, 7, network.WIDTH)).astype(np.float32)
    taps, bias = network.fitted("networks")["taps1"][2], network.fitted("networks")["bias1"][2]
    planes = [
        sum(ndimage.correlate(x[0, ..., i], taps[..., i, o], mode="constant") for i in range(network.WIDTH))
        for o in range(network.WIDTH)
    ]
    assert network._layer(2, 1, x)[0] == pytest.approx(np.maximum(np.dstack(planes) + bias, 0), abs=1e-4)


def test_merged_regions_have_the_cues_of_regions_measured_anew():
    view, random = View(photo_of(PHOTO).lab()), np.random.default_rng(0)
    fine = segmentation.slic(PHOTO, 40, start_label=0)
    groups = random.permutation(fine.max() + 1) % 7
    edges, channels = random.random((2, *fine.shape), np.float32), random.random((7, 4))
    merged = Regions.of(view, fine, edges, channels[groups]).merged(groups)
    assert merged.cues() == pytest.approx(Regions.of(view, groups[fine], edges, channels).cues(), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_plain_regions_at_the_default_level(method):
    image, truth = scene()
    assert region_scores(hierarchy(image, method).labels(), truth).covering > 0.93


@pytest.mark.parametrize("method", METHODS)
def test_levels_are_nested_connected_and_those_of_the_contour_map(method):
    found = of_photo(method)
    levels = [0, 0.1, 0.3, found.level_for(9), 0.7, 1]
    for level in levels:
        labels = found.labels(level)
        parted = np.diff(labels, axis=0, append=labels[-1:]) | np.diff(labels, axis=1, append=labels[:, -1:])
        assert np.array_equal(parted != 0, found.ucm > level)
        assert measure.label(labels + 1, connectivity=1).max() == labels.max() + 1
    for fine, coarse in itertools.pairwise(map(found.labels, sorted(levels))):
        assert len(np.unique(fine * fine.size + coarse)) == fine.max() + 1
    assert found.labels(0).max() > 30
    assert found.labels(1).max() == 0
    assert [found.labels(found.level_for(k)).max() + 1 for k in range(1, 30)] == list(range(1, 30))


@pytest.mark.parametrize(("side", "shape"), [(40, (120, 160)), (27, (123, 171))])
def test_a_chequerboard_gives_its_squares_and_no_specks(side, shape):
    row, column = np.indices(shape) // side
    labels, truth = hierarchy((row + column) % 2 == 1).labels(), row * (column.max() + 1) + column
    assert labels.max() == truth.max()
    assert region_scores(labels, truth).covering > 0.98


@pytest.mark.parametrize("seed", [1, 2, 7])
def test_even_tiles_of_different_colours_stay_apart(seed):
    colours = np.random.default_rng(seed).permutation(list(itertools.product((30, 130, 230), (30, 230), (30, 230))))
    truth = np.arange(12).reshape(3, 4).repeat(40, axis=0).repeat(40, axis=1)
    labels = hierarchy(colours[truth].astype(np.uint8)).labels()
    assert labels.max() == 11
    assert region_scores(labels, truth).covering > 0.98


def test_the_embedding_changes_the_default_and_runs_repeat():
    views = list(map(View(photo_of(PHOTO).lab()).scaled, SCALES))
    assert first_regions(views, "pfe", "auto")[1].cues()[:, :2].std(axis=0).min() > 0.05
    assert not np.array_equal(hierarchy(PHOTO, METHODS["trained"]._replace(embedding=None)).ucm, of_photo(None).ucm)
    assert np.array_equal(of_photo(None).ucm, of_photo("trained").ucm)


def test_opencl_gives_the_same_regions():
    image, _ = scene()
    assert region_scores(hierarchy(image, backend="opencl").labels(), hierarchy(image).labels()).covering > 0.99


@pytest.mark.parametrize("method", ["trained", "multiscale", "gpb"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (3, 3, 3), (1, 400), (300, 2), (9, 9, 5)])
def test_tiny_and_long_images(method, shape):
    found = hierarchy(np.random.default_rng(0).random(shape), method)
    assert found.labels().shape == found.ucm.shape == shape[:2]
    assert 0 <= found.ucm.min() <= found.ucm.max() <= 1
    assert found.labels(found.level_for(1)).max() == 0


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_image_is_one_region(method):
    found = hierarchy(np.full((30, 40), 7), method)
    assert not found.labels(0).any()
    assert not found.ucm.any()


def test_grey_and_deep_images():
    image, truth = scene()
    grey = np.array([500, 2000, 3500])[truth] + 10 * image[..., 1].astype(int) % 200
    assert region_scores(hierarchy(grey.astype(np.uint16)).labels(), truth).covering > 0.93


def test_a_large_image_gets_contours_of_its_own_size():
    image, truth = scene(500, 640)
    found = hierarchy(image, edges=segmentation.find_boundaries(truth))
    assert found.ucm.shape == truth.shape
    assert region_scores(found.labels(), truth).covering > 0.99


@pytest.mark.parametrize("method", [None, "multiscale", "gpb", "mpb"])
def test_an_own_edge_map_decides_even_if_faint_and_broken(method):
    image, truth = scene()
    wanted = truth[::-1, ::-1]
    edges = 0.1 * segmentation.find_boundaries(wanted, mode="inner", background=-1)
    edges[::11] = 0
    assert region_scores(hierarchy(image, method, edges=edges).labels(), wanted).covering > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": np.zeros((9, 8))}, r"shape \(9, 8\), but the image needs \(8, 9\)"),
        ({"edges": np.eye(8, 9) * 255}, "between 0 and 1; it runs from 0 to 255"),
        ({"edges": -np.eye(8, 9)}, "between 0 and 1"),
        ({"edges": np.full((8, 9), np.nan)}, "NaN"),
        ({"edges": 1 - np.eye(8, 9)}, "invert"),
        ({"edges": "edges.png"}, "real numbers"),
        ({"edges": np.eye(8, 9), "method": "trained"}, "own detector"),
        ({"method": "canny"}, "one of trained"),
        ({"backend": "cuda"}, "cuda"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        hierarchy(np.zeros((8, 9)), **options)


@pytest.mark.parametrize("level", [-0.1, 1.5, np.nan, "high"])
def test_bad_levels_are_refused(level):
    with pytest.raises(InputError, match="level"):
        of_photo("mpb").labels(level)


@pytest.fixture
def contours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, ["contours", *map(str, words)], catch_exceptions=False)


def test_the_command_writes_what_python_finds(contours):
    Image.fromarray(PHOTO).save(name := "a&b{{1}}.png")
    facts, found = json.loads(contours(name, "--json").stdout), of_photo("trained")
    assert np.array_equal(tifffile.imread(facts["labels"]), found.labels() + 1)
    assert np.asarray(Image.open(facts["contours"])) / 65535 == pytest.approx(found.ucm, abs=1e-5)
    assert facts["regions"] == found.labels().max() + 1
    page = Path(facts["page"]).read_text("utf-8")
    assert "Contours of a&amp;b{{1}}.png" in page
    assert "http" not in re.sub(r'http-equiv|base64,[^"]*', "", page)
    held = json.loads(re.search(r"const data = (.*);", page)[1])
    assert np.array_equal(np.repeat(held["runLeaves"], held["runLengths"]), found.tree.leaves.ravel())
    assert held["heights"] == found.tree.heights.tolist()
    assert json.loads(contours(name, "--json", "--method", "mpb", "-k", 4).stdout)["regions"] == 4


def test_the_command_takes_an_edge_map_and_keeps_it(contours):
    image, truth = scene()
    Image.fromarray(image).save("a.png")
    Image.fromarray(segmentation.find_boundaries(truth)).convert("RGB").save("edges.png")
    assert json.loads(contours("a.png", "--edges", "edges.png", "--json", "--out", ".").stdout)["regions"] == 3
    before = Path("a.png.contours.png").read_bytes()
    assert contours("a.png", "--edges", "a.png.contours.png", "--out", ".").exit_code == 0
    assert Path("a.png.contours.png").read_bytes() == before
    Image.new("L", (5, 5)).save("small.png")
    assert "but the image needs (72, 96)" in contours("a.png", "--edges", "small.png").stderr
    assert "single input" in contours(".", "--edges", "edges.png").stderr
    assert "either --level or" in contours("a.png", "--level", 0.2, "-k", 3).stderr


def test_a_folder_goes_on_after_a_bad_file_and_skips_earlier_results(contours):
    Path("a.png").write_text("no image")
    Image.fromarray(scene(20, 30)[0]).save("b.png")
    for _ in range(2):
        done = contours(".", "--out", ".", "--json", "--method", "mpb")
        facts = json.loads(done.stdout)
        assert done.exit_code == 1
        assert [[run["file"] for run in facts[kind]] for kind in ("failed", "runs")] == [["a.png"], ["b.png"]]


def test_a_stopped_folder_goes_on_with_the_images_that_it_had_not_done(contours, monkeypatch):
    seen = []

    def stopping(pixels, *arguments, **options):
        seen.append(len(pixels))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return hierarchy(pixels, *arguments, **options)

    monkeypatch.setattr("saddlery_problems.contours.outputs.hierarchy", stopping)
    for rows in 20, 21:
        Image.fromarray(scene(rows, 30)[0]).save(f"{rows}.png")
    assert contours(".", "--method", "mpb").exit_code == 130
    assert ("2 images done" in contours(".", "--method", "mpb").stdout, seen) == (True, [20, 21, 21])

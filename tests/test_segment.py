import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from scipy import sparse
from skimage import data, measure
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score, mutual_info_score, rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from saddlery import InputError, resume
from saddlery.cli import main
from saddlery.embedding import Bregman
from saddlery_problems import PiecewiseFlatClustering, PiecewiseFlatEmbedding, region_scores, segment
from saddlery_problems.embedding import colour_affinity, contour_affinity, mixture_start

COLOURS = np.array([[200, 60, 50], [40, 130, 70], [50, 60, 190], [225, 215, 150]])


def scene(shape=(90, 120), noise=6, colours=COLOURS):
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    truth = np.where(np.hypot(y - 0.5, x - 0.45) < 0.25, 3, np.where(x + 0.2 * y < 0.5, 0, np.where(y < 0.4, 1, 2)))
    pixels = colours[truth] + np.random.default_rng(0).normal(0, noise, (*shape, colours.shape[1]))
    return pixels.clip(0, 255).astype(np.uint8), truth


@pytest.mark.parametrize("noise", [0, 6, 20])
@pytest.mark.parametrize("channels", [1, 2, 3, 7])
def test_planted_regions_are_found_and_counted(noise, channels):
    spectra = np.random.default_rng(1).permuted(np.tile([[30], [100], [165], [230]], channels), axis=0)
    image, truth = scene(noise=noise, colours=spectra)
    found = segment(image.squeeze())
    assert region_scores(found.labels(4), truth).covering > 0.97
    assert found.k == 4
    assert found.embedding.shape == (90, 120, 6)


@pytest.mark.parametrize(
    "options",
    [{"affinity": "colour"}, {"affinity": "contour"}, {"p": 0.8}, {"dim": 18}, {"solver": "pursuit"}],
    ids=str,
)
def test_each_variant_finds_the_regions(options):
    image, truth = scene()
    assert region_scores(segment(image, **options).labels(4), truth).covering > 0.95


def test_the_published_solver_finds_the_regions():
    image, truth = scene((30, 40))
    found = segment(image, affinity="colour", solver=Bregman(final=20))
    assert region_scores(found.labels(4), truth).covering > 0.95


def test_regions_are_connected_nested_and_repeatable():
    image = data.chelsea()[::2, ::2]
    found = segment(image, seed=3)
    for k in 1, 6, 40:
        labels, finer = found.labels(k), found.labels(k + 1)
        assert np.array_equal(np.unique(labels), np.arange(k))
        assert measure.label(labels + 1, connectivity=1).max() == k
        assert len(np.unique(labels * 100 + finer)) == k + 1
    assert np.array_equal(segment(image, seed=3).embedding, found.embedding)


def test_the_type_and_an_opaque_alpha_do_not_matter():
    image = data.chelsea()[::3, ::3]
    expected = segment(image).labels()
    for other in image / 255, image.astype(np.uint16) * 16, np.dstack([image, np.full(image.shape[:2], 255)]):
        assert np.array_equal(segment(other).labels(), expected)


def test_a_large_image_gets_its_borders_at_full_size():
    image, truth = scene((1100, 1300))
    found = segment(image)
    blocky = Image.fromarray(segment(found.photo.small).labels(4)).resize((1300, 1100), Image.Resampling.NEAREST)
    assert region_scores(found.labels(4), truth).covering > region_scores(np.asarray(blocky), truth).covering > 0.99
    assert found.embedding.shape == (1100, 1300, 6)


@pytest.mark.parametrize("affinity", ["borders", "colour", "contour"])
@pytest.mark.parametrize("shape", [(1, 2), (3, 3, 3), (40, 50), (1, 700), (700, 1, 5)])
def test_constant_and_tiny_images(shape, affinity):
    found = segment(np.full(shape, 7.0), affinity=affinity)
    assert not found.labels().any()
    assert found.labels(2).max() == 1
    halves = np.zeros(shape)
    halves.ravel()[halves.size // 2 :] = 1
    if shape != (3, 3, 3) and affinity != "contour":
        assert np.array_equal(segment(halves, affinity=affinity).labels(2), np.atleast_3d(halves)[..., 0])


def test_even_colours_are_neither_cut_nor_joined():
    assert segment(np.hypot(*(np.indices((200, 300)) - 100)) < 12).k == 2
    assert segment(np.random.default_rng(0).random((5, 5, 3)).repeat(30, axis=0).repeat(30, axis=1)).k == 25


def test_the_regions_of_a_shrunk_image_are_connected():
    assert measure.label(segment(data.camera()).labels(60) + 1, connectivity=1).max() == 60


def test_transparent_pixels_do_not_count():
    disc = np.hypot(*(np.indices((80, 90)) - 40)) < 25
    image = np.zeros((80, 90, 4), np.uint8)
    image[:, 45:, 1], image[disc] = 200, (250, 0, 0, 255)
    assert np.array_equal(segment(image).labels(), disc)


def test_a_single_pixel_is_one_region():
    assert segment(np.ones((1, 1, 3))).labels().tolist() == [[0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: segment(np.full((9, 9), np.nan)), "NaN"),
        (lambda: segment(np.zeros((0, 4))), "shape"),
        (lambda: segment(np.zeros((3, 40, 50))), "must come last"),
        (lambda: segment("a.png"), "real numbers"),
        (lambda: segment(np.eye(2), dim=4), "dim is 4, but this image allows at most 3"),
        (lambda: segment(np.eye(2)).labels(5), "k is 5, but this image allows at most 4"),
        (lambda: segment(np.eye(2)).labels(0), "k must be"),
        (lambda: segment(np.eye(2), affinity="color"), "borders, colour or contour"),
        (lambda: contour_affinity(2 * np.eye(3)), "between 0 and 1"),
        (lambda: region_scores(np.eye(3), np.eye(4)), "shape"),
        (lambda: region_scores(np.eye(3) / 2, np.eye(3)), "whole numbers"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_published_affinities():
    edges = np.zeros((9, 12))
    edges[:, 5] = 0.6
    W = contour_affinity(edges).to_sparse()
    clear, crossed = (np.exp(-(1 - 1 / (1 + np.exp(4.189 * e - 1.8682))) / 0.1) for e in (0, 0.6))
    assert [W[50, 52], W[50, 54], W[50, 50], W[50, 56]] == pytest.approx([clear, crossed, 1, 0])
    assert colour_affinity([[[0, 0, 3]]], 1).to_sparse()[[0, 1], [1, 2]] == pytest.approx([1, np.exp(-20)])


def test_the_mixture_start_tells_colours_apart():
    image, _ = scene(noise=0)
    start = mixture_start(image.transpose(2, 0, 1).astype(np.float32))
    assert len(np.unique(start[[5, 5, 85, 45], [5, 115, 115, 54]].round(2), axis=0)) == 4


def test_scores_match_their_definitions():
    labels, truth = np.random.default_rng(0).integers(-2, 4, (2, 500))
    entropies = mutual_info_score(labels, labels) + mutual_info_score(truth, truth)
    _, pri, vi = region_scores(labels, truth)
    assert pri == pytest.approx(rand_score(labels, truth))
    assert vi == pytest.approx((entropies - 2 * mutual_info_score(labels, truth)) / np.log(2))
    assert region_scores([0, 0, 0, 1], [[5, 5, 9, 9], [0, 0, 0, 1]]).covering == pytest.approx((7 / 12 + 1) / 2)


SAMPLE = Path(os.environ.get("BSDS500", Path(__file__).parents[2] / "shared/data/bsds500"), "benchmark_sample")


@pytest.mark.skipif(not SAMPLE.exists(), reason="Berkeley's sample may not be redistributed")
def test_scores_are_those_of_berkeleys_sample():
    from scipy.io import loadmat

    scores, counts = [], []
    for path in sorted((SAMPLE / "segs").glob("*.mat")):
        truths = [t["Segmentation"][0, 0] for t in loadmat(SAMPLE / "groundTruth" / path.name)["groundTruth"][0]]
        scores.append([region_scores(labels, truths) for labels in loadmat(path)["segs"].ravel()])
        counts.append(len(truths))
    covering = np.average(np.array(scores)[..., 0], axis=0, weights=counts)
    assert covering == pytest.approx(np.loadtxt(SAMPLE / "expected/eval_cover_th.txt")[:, 1], abs=1e-5)
    expected = np.loadtxt(SAMPLE / "expected/eval_RI_VOI_thr.txt")[:, 1:]
    assert np.mean(scores, axis=0)[:, 1:] == pytest.approx(expected, abs=1e-5)


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
def test_the_command_writes_what_python_finds_and_resumes(tmp_path):
    image, _ = scene()
    Image.fromarray(image).save(path := tmp_path / "a b.png")
    status, text = run("segment", path, "--out", tmp_path, "--json")
    facts = json.loads(text)
    assert (status, facts["regions"], facts["status"]) == (0, 4, "finished")
    assert np.array_equal(tifffile.imread(facts["labels"]), segment(image).labels() + 1)
    assert (np.asarray(Image.open(facts["overlay"])) == [255, 230, 0]).all(axis=2).any()
    assert np.asarray(Image.open(facts["channels"])).shape[1] > 240
    saved = tmp_path / "run.h5"
    assert run("segment", path, "-k", 3, "--out", tmp_path, "--checkpoint", saved, "--max-iterations", 0)[0] == 3
    assert run("resume", saved, "--max-iterations", 9)[0] == 0
    assert np.array_equal(tifffile.imread(facts["labels"]), segment(image).labels(3) + 1)
    assert "allows at most" in run("segment", path, "-k", 99999, "--out", tmp_path)[1]


def test_resume_returns_a_segmentation(tmp_path):
    found = segment(scene()[0], checkpoint=tmp_path / "run.h5")
    assert np.array_equal(resume(tmp_path / "run.h5").labels(), found.labels())


def test_a_folder_with_a_hyperstack_and_a_broken_file(tmp_path):
    image, truth = scene(colours=200 * np.eye(4) + 20)
    tifffile.imwrite(tmp_path / "four.tif", image.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"})
    (tmp_path / "broken.png").write_bytes(b"not a picture")
    for _ in range(2):
        status, text = run("segment", tmp_path, "--out", tmp_path)
        assert (status, "1 image done" in text) == (1, True)
    assert region_scores(tifffile.imread(tmp_path / "four.tif.regions.tif"), truth).covering > 0.97
    assert run("segment", tmp_path / "four.tif", "--channel", 4, "--out", tmp_path)[1].startswith("2 regions")


@parametrize_with_checks([PiecewiseFlatEmbedding(), PiecewiseFlatClustering(3)])
def test_estimators_pass_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_repeated_points_change_no_cluster(form):
    X, y = datasets.make_moons(200, noise=0.05, random_state=0)
    copies = np.random.default_rng(0).permutation(np.r_[np.arange(200).repeat(12), np.zeros(500, int)])
    model = PiecewiseFlatClustering(2).fit(form(X[copies]))
    assert adjusted_rand_score(y[copies], model.labels_) == 1
    assert model.affinity_matrix_.shape == (len(copies),) * 2
    model = PiecewiseFlatEmbedding(1).fit(form(X[copies]))
    assert np.array_equal(model.transform(form(X))[copies], model.embedding_)
    with pytest.raises(InputError, match="3 different points are needed, but the 40 samples hold 2"):
        PiecewiseFlatClustering(3).fit(form(X[:2].repeat(20, axis=0)))


def test_estimators_separate_moons_and_place_new_points():
    X, y = datasets.make_moons(600, noise=0.07, random_state=0)
    assert adjusted_rand_score(y, PiecewiseFlatClustering(2).fit_predict(X)) == 1
    model = PiecewiseFlatEmbedding(1).fit(X[:500])
    assert adjusted_rand_score(y[500:], model.transform(X[500:])[:, 0] > 0) == 1
    W = np.exp(-30 * np.square(X[:, None] - X[:500]).sum(axis=2))
    model = PiecewiseFlatEmbedding(1, affinity="precomputed").fit(W[:500])
    assert adjusted_rand_score(y[500:], model.transform(W[500:])[:, 0] > 0) == 1

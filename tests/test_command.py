import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from scipy import ndimage
from skimage import data, draw, measure, segmentation, transform
from skimage.filters import sobel

from saddlery.cli import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saddlery(*arguments):
    return CliRunner().invoke(main, ["cover", *map(str, arguments)], catch_exceptions=False)


def objects_in(image, *options):
    tifffile.imwrite("image.tif", np.float32(image))
    done = saddlery("image.tif", "--json", *options)
    assert done.exit_code == 0, done.output
    with Path(json.loads(done.stdout)["table"]).open() as table:
        return [{k: v if k == "shape" else float(v) for k, v in row.items()} for row in csv.DictReader(table)]


@pytest.fixture(scope="module")
def coins():
    """Their places and sizes by a watershed on the edges, which shares nothing with covering."""
    image = data.coins()
    basins = segmentation.watershed(sobel(image), np.where(image < 30, 1, 2 * (image > 150)))
    regions = measure.regionprops(measure.label(ndimage.binary_fill_holes(basins == 2)))
    return np.array([(*r.centroid[::-1], r.equivalent_diameter_area) for r in regions if r.area > 500])


@pytest.mark.parametrize("name", ["auto", "numpy", "scipy", "native", "opencl"])
def test_the_24_coins(coins, name):
    done = saddlery("--sample", "coins", "--backend", name, "--out", "new/folder")
    assert done.exit_code == 0
    assert done.stdout.startswith("24 objects\n")
    assert "primal" in done.stdout
    assert f"halpern on {name.replace('auto', 'native')}" in done.stdout
    assert sorted(path.name for path in Path("new/folder").iterdir()) == [
        ".coins.source",
        "coins.coco.json",
        "coins.labels.tif",
        "coins.objects.csv",
        "coins.overlay.png",
        "coins.rois.zip",
    ]
    found = np.loadtxt("new/folder/coins.objects.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
    assert len(found) == len(coins) == 24
    assert np.abs(coins[:, None] - found).max(axis=2).min(axis=1).max() < 4
    with Image.open("new/folder/coins.overlay.png") as overlay:
        assert np.ptp(np.asarray(overlay), axis=2).max() == 255


ACROSS = np.linspace(0, 1, 384)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: 1 - image,
        lambda image: transform.rescale(image, 0.4),
        lambda image: transform.rescale(image, 4),
        lambda image: image + 0.6 * ACROSS,
        lambda image: image * (0.4 + ACROSS),
        lambda image: image + np.random.default_rng(0).normal(0, 0.1, image.shape),
        lambda image: image + 50 * (np.random.default_rng(0).random(image.shape) < 1e-4),
    ],
    ids=["inverted", "small", "large", "added light", "scaled light", "noise", "hot pixels"],
)
def test_the_count_survives_other_conditions(change):
    assert len(objects_in(change(data.coins() / 255))) == 24


@pytest.mark.parametrize(
    "image",
    [
        np.full((60, 80), 7),
        np.zeros((1, 1)),
        np.random.default_rng(0).normal(size=(200, 200)),
        np.random.default_rng(0).poisson(0.1, size=(200, 200)),
        np.add.outer(ACROSS, ACROSS**2),
    ],
    ids=["flat", "one pixel", "noise", "dark frame", "shading"],
)
def test_a_blank_image_has_no_objects(image):
    assert objects_in(image) == []


def test_overlapping_disks_with_the_options_given():
    image, centres = np.ones((90, 120)), [(30, 40), (36, 58), (55, 47)]
    for centre in centres:
        image[draw.disk(centre, 15)] = 0
    found = objects_in(image, "--diameter", "30", "--polarity", "dark", "--mu", 100)
    np.testing.assert_allclose([(row["y"], row["x"]) for row in found], centres, atol=1)
    assert objects_in(image, "--mu", 5000) == []


def test_touching_ellipses_have_their_angles():
    image = np.zeros((100, 120))
    for centre, degrees in ((55, 40), 30), ((38, 69), 120):
        image[draw.ellipse(*centre, 12, 26, rotation=np.radians(degrees))] = 1
    found = objects_in(image, "--shape", "ellipse", "--diameter", "25-45")
    assert sorted(row["angle"] for row in found) == pytest.approx([30, 120], abs=8)


@pytest.mark.parametrize(("shape", "length"), [("square", 20), ("rod", 60)])
def test_other_shapes_with_estimated_sizes(shape, length):
    image = np.zeros((100, 120))
    image[10:30, 20 : 20 + length] = image[35 : 35 + length, 85:105] = 1
    found = objects_in(image, "--shape", shape)
    assert [row["length"] for row in found] == pytest.approx([length] * 2, rel=0.15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either an IMAGE or --sample"),
        (["missing.png"], "does not exist"),
        (["text.png"], "cannot read text.png"),
        (["cut.png"], "cannot read cut.png"),
        (["nan.tif"], "contains NaN"),
        (["--sample", "coins", "--mu", "-1"], "--mu"),
        (["--sample", "coins", "--mu", "nan"], "'--mu': it must be"),
        (["--sample", "coins", "--diameter", "big"], "--diameter"),
        (["--sample", "coins", "--diameter", "40-20"], "--diameter"),
        (["--sample", "coins", "--diameter", "5000"], "too large"),
        (["--sample", "coins", "--backend", "cuda"], "unknown backend"),
        (["--sample", "coins", "--backend", "opencl:abacus"], "no OpenCL device"),
        (["--sample", "coins", "--solver", "admm"], "unknown solver"),
        (["--sample", "coins", "--out", "text.png/out"], "text.png"),
    ],
)
def test_bad_input_gets_one_error_and_writes_nothing(arguments, message):
    Path("text.png").write_text("not a picture")
    Image.fromarray(data.coins()).save("cut.png")
    os.truncate("cut.png", 5000)
    tifffile.imwrite("nan.tif", np.full((9, 9), np.nan))
    done = saddlery(*arguments)
    assert done.exit_code in (1, 2)
    assert done.stderr.count("Error:") == 1
    assert message in done.stderr
    assert not list(Path().glob("saddlery-out/*"))


@pytest.mark.filterwarnings("default::saddlery.ConvergenceWarning")
def test_stopping_short_warns_and_still_writes():
    done = saddlery("--sample", "coins", "--time-limit", 0, "--json")
    assert done.exit_code == 3
    assert done.stderr.startswith("Warning: halpern stopped (time-limit)")
    assert Path(json.loads(done.stdout, parse_constant=pytest.fail)["table"]).exists()


@pytest.mark.parametrize("arguments", [["--help"], ["cover", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "saddlery", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"pyopencl", "matplotlib", "PIL", "numpy", "scipy"}


def test_progress_shows_only_on_a_terminal(monkeypatch, capsys):
    assert saddlery("--sample", "coins").stderr == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["cover", "--sample", "coins"], standalone_mode=False)
    assert "halpern" in capsys.readouterr().err

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image, ImageCms
from skimage import data

from saddlery.cli import main
from saddlery_problems.flattening import flatten, intrinsic
from saddlery_problems.images import read_photo

PHOTO = data.astronaut()[100:220:4, 150:300:4]
RGBA = np.dstack([PHOTO, PHOTO[::-1, :, 0]])
FILES = {
    "rgb.png": PHOTO,
    "grey.png": PHOTO[..., 0],
    "rgba16.png": RGBA * np.uint16(256) + np.uint16(7),
    "grey-alpha.png": RGBA[..., 2:],
    "rgba16.tif": RGBA * np.uint16(257),
    "float.tif": PHOTO[..., 0] * np.float32(3.7),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"])
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if result.stdout.startswith("{") else result.output


def written(facts, role):
    return imagecodecs.imread(facts[role])


@pytest.mark.parametrize("name", FILES)
def test_files_keep_their_depth_and_alpha(name):
    image = np.ascontiguousarray(FILES[name])
    (tifffile.imwrite if name.endswith("tif") else imagecodecs.imwrite)(name, image)
    flat, parts = run("flatten", name), run("intrinsic", name)
    assert flat["image"].endswith(f"{name}.flat{name[-4:]}")
    assert flat["gap"] <= 1e-3
    np.testing.assert_array_equal(written(flat, "image"), flatten(image).image, strict=True)
    np.testing.assert_array_equal(written(parts, "reflectance"), intrinsic(image).reflectance, strict=True)
    np.testing.assert_allclose(written(parts, "reflectance") * written(parts, "factor"), image, rtol=1e-6)
    shading = written(parts, "shading")
    assert (shading.shape, shading.dtype) == (image.shape, image.dtype)
    if image.shape[2:] in [(2,), (4,)]:
        np.testing.assert_array_equal(shading[..., -1], image[..., -1])


def test_the_two_pictures_multiply_to_the_input():
    Image.fromarray(PHOTO).save("a.png")
    facts = run("intrinsic", "a.png")
    product = written(facts, "reflectance") * (written(facts, "shading") * facts["shading_white"] / 255)
    assert np.quantile(np.abs(product - PHOTO), 0.99) < 2


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_the_colour_profile_is_kept_and_the_picture_is_upright(name):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[274] = 6
    Image.fromarray(PHOTO).save(name, icc_profile=profile, exif=exif)
    with Image.open(run("flatten", name)["image"]) as flat:
        assert flat.info["icc_profile"] == profile
        assert flat.size == PHOTO.shape[:2]


def test_palettes_and_other_depths_are_read_as_shown():
    palette = Image.fromarray(RGBA).quantize(16)
    palette.save("palette.png")
    np.testing.assert_array_equal(read_photo("palette.png").pixels, palette.convert("RGBA"))
    Image.fromarray(PHOTO[..., 0] > 99).save("bits.tif")
    np.testing.assert_array_equal(read_photo("bits.tif").pixels, 255 * (PHOTO[..., :1] > 99))
    Image.fromarray(deep := PHOTO[..., 0] * np.uint16(257)).save("deep.pgm")
    np.testing.assert_array_equal(read_photo("deep.pgm").pixels[..., 0], deep, strict=True)


def test_options_reach_the_problem():
    facts = run("flatten", "--sample", "coins", "--smooth", "--strength", 2, "--pairs", 12, "--max-pixels", 900)
    assert facts["image"].endswith("coins.smooth.png")
    assert facts["solved_shape"] == [26, 34]
    expected = flatten(data.coins(), 2, smooth=True, pairs=12, max_pixels=900).image
    np.testing.assert_array_equal(written(facts, "image"), expected)


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
@pytest.mark.parametrize(("command", "role"), [("flatten", "image"), ("intrinsic", "reflectance")])
def test_resume_writes_the_files_without_the_input(command, role, tmp_path):
    Image.fromarray(RGBA).save("a.png")
    whole = written(run(command, "a.png", "--out", "whole"), role)
    run(command, "a.png", "--checkpoint", "run.h5", "--max-iterations", 20, status=3)
    (tmp_path / "a.png").unlink()
    np.testing.assert_array_equal(written(run("resume", "run.h5", "--max-iterations", 9999), role), whole)


def test_a_folder_goes_on_after_a_bad_file_and_leaves_out_its_own_outputs(tmp_path):
    Image.fromarray(PHOTO).save("a.png")
    (tmp_path / "broken.png").write_text("not an image")
    for _ in range(2):
        facts = run("flatten", ".", "--out", ".", status=1)
        assert ([one["file"] for one in facts["runs"]], len(facts["failed"])) == (["a.png"], 1)
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["a.png", "a.png.flat.png", "broken.png"]


def test_a_namesakes_result_is_kept():
    for image, expected in (PHOTO, "a.png.flat.png"), (PHOTO[::-1], "a.png-2.flat.png"):
        Image.fromarray(image).save("a.png")
        assert run("flatten", "a.png")["image"].endswith(expected)


def test_bad_calls_are_explained():
    tifffile.imwrite("stack.tif", np.zeros((5, 8, 8), np.uint8))
    tifffile.imwrite("holes.tif", np.full((8, 8), np.nan))
    assert "5 pages" in run("flatten", "stack.tif", status=1)
    assert "NaN" in run("intrinsic", "holes.tif", status=1)
    assert "does not exist" in run("flatten", "absent.png", status=2)
    assert "--sample" in run("intrinsic", status=2)

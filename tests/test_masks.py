"""A user's masks, probability maps, marks and templates."""

import json

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import measure

from saddlery import InputError
from saddlery_problems.images import read_foreground, read_marks, read_template

_NOISE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(60, 80)), 1.5)
CHANCE = np.float32(1 / (1 + np.exp(3 - 15 * _NOISE)))
MASK = CHANCE > 0.5
BYTES = np.uint8(MASK)
LABELS = measure.label(MASK)
BOTH = np.dstack([1 - CHANCE, CHANCE])
THREE = np.dstack([(1 - CHANCE) / 2, CHANCE, (1 - CHANCE) / 2])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def write_ilastik(path, array, axes):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("exported_data", data=array, compression="gzip")
        dataset.attrs["axistags"] = json.dumps({"axes": [{"key": key, "resolution": 0} for key in axes]})


def png(array):
    return lambda path: Image.fromarray(array).save(path, "PNG")


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


MASKS = {
    "0/1": png(BYTES),
    "0/255": png(255 * BYTES),
    "one bit": png(MASK),
    "0/255 as RGBA": png(np.dstack([255 * BYTES] * 3 + [np.full_like(BYTES, 255)])),
    "red on white": png(np.dstack([np.full_like(BYTES, 255)] + [255 - 255 * BYTES] * 2)),
    "labels": png(np.uint8(LABELS)),
    "labels as floats": tiff(np.float32(LABELS)),
    "labels in colours": png(np.random.default_rng(0).integers(0, 256, (999, 3), np.uint8)[LABELS]),
    "imagej with an inverting table": tiff(255 * BYTES, imagej=True, photometric="miniswhite"),
    "simple segmentation": tiff(1 + BYTES),
    "simple segmentation, objects first": lambda path: write_ilastik(path, 2 - BYTES[..., None], "yxc"),
}
MAPS = {
    "floats": tiff(CHANCE),
    "bytes": png(np.uint8(np.round(255 * CHANCE))),
    "16 bits": png(np.uint16(65535 * CHANCE)),
    "yxc": lambda path: write_ilastik(path, BOTH, "yxc"),
    "cxy": lambda path: write_ilastik(path, BOTH.T, "cxy"),
    "tzyxc in bytes": lambda path: write_ilastik(path, np.uint8(np.round(255 * BOTH))[None, None], "tzyxc"),
    "samples": tiff(BOTH, photometric="minisblack", planarconfig="contig", extrasamples=["unassalpha"]),
    "imagej channels": tiff(np.moveaxis(BOTH, 2, 0), imagej=True),
    "pages": tiff(np.moveaxis(BOTH, 2, 0)),
    "a page for each row": tiff(BOTH),
}


@pytest.mark.parametrize("form", MASKS)
def test_every_form_of_a_mask(path, form):
    MASKS[form](path)
    np.testing.assert_array_equal(read_foreground(path, MASK.shape).values, MASK)


@pytest.mark.parametrize("form", MAPS)
def test_every_form_of_a_probability_map(path, form):
    MAPS[form](path)
    np.testing.assert_allclose(read_foreground(path, MASK.shape).values, CHANCE, atol=0.01)


@pytest.mark.parametrize(
    ("write", "which", "expected"),
    [
        (MAPS["yxc"], 1, 1 - CHANCE),
        (MAPS["floats"], 0, 1 - CHANCE),
        (tiff(THREE, photometric="rgb"), 2, CHANCE),
        (tiff(np.dstack([THREE[..., :2], THREE[..., 2:] / 2, THREE[..., 2:] / 2]), photometric="rgb"), 2, CHANCE),
        (MASKS["simple segmentation"], 1, ~MASK),
        (MASKS["simple segmentation"], 3, 0 * MASK),
        (MASKS["0/255"], 0, ~MASK),
    ],
)
def test_a_class_that_is_named(path, write, which, expected):
    write(path)
    values, taken = read_foreground(path, MASK.shape, which)
    np.testing.assert_allclose(values, expected, atol=1e-6)
    assert taken == which


@pytest.mark.parametrize(
    ("write", "which", "message"),
    [
        (tiff(THREE, photometric="rgb"), None, "3 classes; choose one with --foreground-class"),
        (tiff(np.uint8(1 + LABELS % 3)), None, "1, 2, 3; name the objects' value with --foreground-class"),
        (MAPS["yxc"], 3, "no --foreground-class 3"),
        (MASKS["0/255"], 1, "the values 0, 255"),
        (tiff(CHANCE.T), None, r"\(80, 60\), and the image has \(60, 80\)"),
        (tiff(CHANCE - 0.5), None, "neither labels nor probabilities"),
        (tiff(CHANCE * np.nan), None, "NaN"),
        (lambda path: h5py.File(path, "w").close(), None, "exported_data"),
    ],
)
def test_what_is_unclear_is_refused(path, write, which, message):
    write(path)
    with pytest.raises(InputError, match=message):
        read_foreground(path, MASK.shape, which)


def test_a_map_of_a_volume_serves_its_planes_too(path):
    volume = np.stack([np.roll(BOTH, z, axis=0) for z in range(5)])
    write_ilastik(path, volume.transpose(3, 2, 1, 0), "cxyz")
    np.testing.assert_allclose(read_foreground(path, (5, 60, 80), 2).values, volume[..., 1], atol=1e-6)
    np.testing.assert_allclose(read_foreground(path, (60, 80), 2, page=4).values, volume[3, ..., 1], atol=1e-6)


def test_marks_as_numbers_or_as_strokes(path):
    marks = np.uint8(LABELS % 3)
    painted = np.dstack([np.uint8(255 * CHANCE)] * 3)
    painted[marks == 1], painted[marks == 2] = (0, 255, 0), (255, 0, 0)
    for array in marks, painted:
        png(array)(path)
        np.testing.assert_array_equal(read_marks(path, MASK.shape), marks)
    png(255 * BYTES)(path)
    with pytest.raises(InputError, match="must mark some objects"):
        read_marks(path, MASK.shape)


@pytest.mark.parametrize("shape", [np.tri(9), np.ones((4, 6)), np.pad(np.tri(9), 1)])
def test_a_template_may_be_cropped_tightly_or_dark(path, shape):
    for drawn in [shape, 1 - shape][: 1 + (shape[0, 0] == 0)]:
        png(np.uint8(255 * drawn))(path)
        np.testing.assert_array_equal(read_template(path), shape)

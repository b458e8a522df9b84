"""Whether a foreground's values are classes or probabilities, and on which scale."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage, special

from saddlery import InputError
from saddlery_problems import read_foreground, read_marks

SHAPE = 200, 200
ROWS, COLUMNS = np.indices(SHAPE)
CELLS = ROWS // 20 * 10 + COLUMNS // 20
DISCS = np.hypot(ROWS % 20 - 10, COLUMNS % 20 - 10) < 6
CLASSES = np.uint8(DISCS * (1 + CELLS % 20))
BLURRED = ndimage.gaussian_filter(np.float32(DISCS), 1.5)


def smooth(sigma):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), sigma)
    return (noise - noise.min()) / np.ptp(noise)


def nearest_seed(count):
    seeds = np.zeros(SHAPE, int)
    seeds.flat[np.sort(np.random.default_rng(0).choice(seeds.size, count, replace=False))] = np.arange(count) + 1
    return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1])]


SATURATED = special.expit(40 * (BLURRED - 0.5) + 8 * (smooth(2) - 0.5))
LABELS = {
    "20 classes of discs": CLASSES,
    "20 classes of squares": (ROWS % 20 < 10) * (COLUMNS % 20 < 10) * (1 + CELLS % 20),
    "thin lines": (ROWS % 20 == 5) * (COLUMNS % 20 > 4) * (1 + CELLS % 20),
    "touching objects in order": nearest_seed(300) - 1,
    "a grid in order": CELLS,
    "touching classes": np.random.default_rng(0).integers(0, 30, 301)[nearest_seed(300)],
    "classes with specks": np.where(np.random.default_rng(0).random(SHAPE) < 0.02, CELLS.T % 20, CLASSES),
    "enlarged classes": CLASSES[:50, :].repeat(4, axis=0),
    "cells with nuclei": np.digitize(BLURRED, [0.2, 0.5, 0.8]),
}
MAPS = {
    "faint": 0.15 * smooth(3),
    "faint and very smooth": 0.15 * smooth(30),
    "saturated": SATURATED,
    "thresholded": BLURRED * (BLURRED > 0.5),
    "votes of ten trees": np.random.default_rng(0).binomial(10, BLURRED.clip(0, 1)) / 10,
    "enlarged": SATURATED[:50, :50].repeat(4, axis=0).repeat(4, axis=1),
}


@pytest.fixture
def read(tmp_path):
    def written_and_read(values, which=None, **options):
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        return read_foreground(tmp_path / "a.tif", SHAPE, which).values

    return written_and_read


@pytest.mark.parametrize("name", LABELS)
def test_labels_are_read_by_number(read, name):
    labels = np.uint16(LABELS[name])
    np.testing.assert_array_equal(read(labels), labels > 0)
    np.testing.assert_array_equal(read(labels, 2), labels == 2)


@pytest.mark.parametrize("which", [1, 5])
def test_a_palette_of_many_classes_gives_the_named_one(tmp_path, which):
    picture = Image.fromarray(CLASSES).convert("P")
    picture.putpalette(np.random.default_rng(0).integers(0, 256, 63).tolist())
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_foreground(tmp_path / "a.png", SHAPE, which).values, np.equal(CLASSES, which))


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
@pytest.mark.parametrize("name", MAPS)
def test_a_map_is_read_on_the_files_full_scale(read, name, kind):
    np.testing.assert_allclose(read(kind(np.rint(MAPS[name] * np.iinfo(kind).max))), MAPS[name], atol=0.002)


@pytest.mark.parametrize(("kind", "white"), [(np.uint8, 255), (np.float32, 1)])
def test_independent_layers_are_not_stretched(read, kind, white):
    layers = 0.15 * np.stack([smooth(3), smooth(4)])
    np.testing.assert_allclose(read(kind(white * layers), 2), layers[1], atol=0.004)


def test_layers_may_be_masks(read):
    np.testing.assert_array_equal(read(np.uint8([DISCS, CELLS < 30]), 1), DISCS)


def test_a_declared_depth_is_the_full_scale(read):
    values = read(np.uint16(4095 * MAPS["faint"]), ome=True, metadata={"SignificantBits": 12})
    np.testing.assert_allclose(values, MAPS["faint"], atol=0.001)


@pytest.mark.parametrize(("kind", "scale"), [(np.uint8, 100), (np.uint16, 4095), (np.int32, 255), (np.float32, 255)])
def test_a_smaller_scale_counts_only_if_the_map_saturates_there(read, kind, scale):
    np.testing.assert_allclose(read(kind(np.rint(scale * SATURATED))), SATURATED, atol=0.006)
    with pytest.raises(InputError, match=r"(full scale).*floats from 0 to 1"):
        read(kind(np.rint(0.9 * scale * SATURATED)))


def test_even_steps_need_a_named_class(read):
    steps = np.uint8(8 * smooth(20))
    np.testing.assert_array_equal(read(steps, 1), steps == 1)
    with pytest.raises(InputError, match="nested classes and coarse probabilities"):
        read(steps)


def test_white_is_zero_does_not_change_a_masks_classes(read, tmp_path):
    for mask, which in (np.uint8(DISCS), 1), (np.uint8(DISCS), None), (DISCS, None):
        np.testing.assert_array_equal(read(mask, which, photometric="miniswhite"), DISCS)
    tifffile.imwrite(tmp_path / "marks.tif", CLASSES % 3, photometric="miniswhite")
    np.testing.assert_array_equal(read_marks(tmp_path / "marks.tif", SHAPE), CLASSES % 3)

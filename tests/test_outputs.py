"""Each file is read back by the library that its users would open it with."""

import csv
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import roifile
import tifffile
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from skimage import measure, morphology

from saddlery import InputError
from saddlery_problems.images import read_picture
from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.outputs import write_objects
from saddlery_problems.objects.pieces import Piece

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # in pycocotools

DISK = morphology.disk(9) > 0
PIECES = [
    Piece((-4, -6), DISK),
    Piece((10, 20), DISK),
    Piece((14, 30), DISK),
    Piece((25, 3), DISK & ~np.pad(morphology.disk(4) > 0, 5)),
    Piece((30, 40), np.random.default_rng(0).random((12, 14)) < 0.5),
    Piece((-2, 60), np.ones((60, 3), bool)),
    Piece((49, 69), np.ones((1, 1), bool)),
]


def objects_of(pieces, shape=(50, 70), spacing=None):
    image = np.random.default_rng(0).random(shape, np.float32)
    return Objects(pieces, {"shape": "disk"}, 0.0, 0.0, None, image, spacing)


@pytest.fixture
def objects():
    return objects_of(PIECES, spacing=(0.5, 0.25))


@pytest.fixture
def files(objects, tmp_path):
    return write_objects(objects, "a.png", tmp_path)


def test_coco_holds_the_whole_masks(objects, files):
    coco = COCO(files["coco"])
    assert coco.imgs[1]["file_name"] == "a.png"
    for annotation, mask in zip(coco.anns.values(), objects.masks(), strict=True):
        np.testing.assert_array_equal(coco.annToMask(annotation), mask)
        theirs = rle.encode(np.asfortranarray(mask, np.uint8))
        assert annotation["segmentation"]["counts"] == theirs["counts"].decode()
        assert (annotation["area"], annotation["bbox"]) == (rle.area(theirs), rle.toBbox(theirs).tolist())


def test_rois_enclose_exactly_the_masks(objects, files):
    rois, centres = roifile.roiread(files["rois"]), np.argwhere(np.ones(objects.shape))[:, ::-1] + 0.5
    assert [int(roi.name) for roi in rois] == [row["id"] for row in objects.table]
    for roi, mask in zip(rois, objects.masks(), strict=True):
        crossings = sum(measure.points_in_poly(centres, loop) for loop in roi.coordinates(multi=True))
        np.testing.assert_array_equal(crossings.reshape(mask.shape) % 2, mask)
        rows, columns = mask.nonzero()
        assert (roi.left, roi.top, roi.right, roi.bottom) == (min(columns), min(rows), max(columns) + 1, max(rows) + 1)


def test_the_table_and_the_labels(objects, files):
    with files["table"].open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:9] == ["id", "x", "y", "diameter", "area", "length", "width", "angle", "shape"]
    for row, exact in zip(rows, objects.table, strict=True):
        assert {k: v if k == "shape" else float(v) for k, v in row.items()} == pytest.approx(
            {k: v if k == "shape" else float(v) for k, v in exact.items()}, abs=0.006
        )
    np.testing.assert_array_equal(tifffile.imread(files["labels"]), objects.labels)
    assert read_picture(files["labels"]).spacing == objects.spacing


def test_the_overlay_shows_hidden_outlines(tmp_path):
    objects = objects_of(PIECES[1:3], (64, 64))
    with Image.open(write_objects(objects, "a", tmp_path)["overlay"]) as overlay:
        coloured = np.ptp(np.asarray(overlay), axis=2) > 100
    row = coloured[26 * 12]
    ends = np.flatnonzero(np.diff(row))[::2] / 12
    np.testing.assert_allclose(ends, [23.5, 31, 35.5, 48], atol=1)  # the middle two lie inside the other disk


def test_a_volume(tmp_path):
    objects = objects_of([Piece((-1, 5, 5), morphology.ball(4) > 0)], (12, 20, 30), (2.0, 0.5, 0.5))
    files = write_objects(objects, "a", tmp_path)
    assert list(files) == ["table", "overlay", "labels"]
    labels = read_picture(files["labels"])
    np.testing.assert_array_equal(labels.pixels, objects.labels)
    assert labels.spacing == objects.spacing


def test_no_objects(tmp_path):
    files = write_objects(objects_of([]), "a", tmp_path)
    assert len(files["table"].read_text().splitlines()) == 1
    assert not COCO(files["coco"]).anns
    assert not roifile.roiread(files["rois"])


def test_only_the_same_image_replaces_files(objects, files, tmp_path):
    assert write_objects(replace(objects, pieces=[]), "a.png", tmp_path) == files
    assert write_objects(replace(objects, image=-objects.image), "a.png", tmp_path)["rois"].name == "a.png-2.rois.zip"
    with pytest.raises(InputError, match="the picture has shape"):
        write_objects(objects, "a.png", tmp_path, np.zeros((3, 3)))


def test_memory_does_not_grow_with_objects_times_pixels(tmp_path):
    objects = objects_of([Piece((y, x), DISK) for y in range(0, 1000, 70) for x in range(0, 1000, 70)], (1024, 1024))
    tracemalloc.start()
    write_objects(objects, "a", tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * objects.image.size

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from saddlery import InputError
from saddlery.cli import main
from saddlery_problems import find_objects, write_objects
from saddlery_problems.learning.outlined import whole_objects
from saddlery_problems.learning.reading import read_outlines
from saddlery_problems.learning.solver import Alternation
from saddlery_problems.objects.dictionary import read_dictionary
from test_learn import CROSS, RING, SHAPES, WEDGE, outlined_scene, scene, worst_iou

LABELS = outlined_scene([RING, WEDGE], 0, cell=30)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture(autouse=True)
def _masks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("masks").mkdir()
    for seed in range(3):
        Image.fromarray(scene(SHAPES, seed)).save(f"masks/{seed}.png")


def test_learn_then_cover():
    facts = run("learn", "masks", "--size", 21, "--json")
    assert worst_iou(SHAPES, read_dictionary(facts["dictionary"]).templates) > 0.97
    assert Path(facts["sheet"]) == Path("saddlery-out/masks.templates.png")
    assert np.asarray(Image.open(facts["sheet"])).std() > 20
    Image.fromarray(~scene(SHAPES, 9)).save("dark.png")
    assert run("cover", "dark.png", "--templates", facts["dictionary"], "--json")["count"] == 18
    assert "only one of" in run("cover", "dark.png", "--templates", facts["dictionary"], "--shape", "rod", status=2)
    assert "not a saddlery dictionary" in run("cover", "dark.png", "--templates", "dark.png", status=1)
    assert run("learn", "masks/0.png", "--start", facts["dictionary"], "--json")["count"] == 3


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
def test_a_stopped_command_resumes_and_writes_its_files():
    run("learn", "masks", "--size", 21, "--checkpoint", "run.h5", "--max-iterations", 0, status=3)
    assert "alternation" in run("inspect", "run.h5")
    assert "3 templates in 54 placements" in run("resume", "run.h5", "--max-iterations", 99)
    assert len(read_dictionary("saddlery-out/masks.templates.h5").templates) == 3


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
@pytest.mark.parametrize("arguments", ["masks --start ring.png --max-iterations 0", "--labels all.png --time-limit 0"])
def test_a_run_that_stops_before_any_placement_says_so(arguments):
    Image.fromarray(np.pad(RING, 2)).save("ring.png")
    Image.fromarray(LABELS.astype(np.uint8)).save("all.png")
    assert "no template yet" in run("learn", *arguments.split(), status=3)


def test_another_dictionary_gets_another_name():
    Image.fromarray(np.pad(RING, 2)).save("ring.png")
    settings = "--size 21", "--start ring.png", "--start ring.png --nu 2", "--size 21 --tol 0.1", "--size 21"
    facts = [run("learn", "masks", *one.split(), "--backend", "scipy", "--json") for one in settings]
    stems = [Path(one["dictionary"]).name.removesuffix(".templates.h5") for one in facts]
    assert stems == ["masks", "masks-2", "masks-3", "masks-4", "masks"]


def test_the_help_gives_the_solvers_own_tolerance():
    assert f"its own --tol is {Alternation.default_tol}." in " ".join(run("learn", "--help").split())


def test_a_folder_of_pictures_is_a_start():
    Path("start").mkdir()
    for name, shape in ("cross", CROSS), ("ring", RING), ("square", RING | True):
        Image.fromarray(np.pad(shape, 2)).save(f"start/{name}.png")
    assert sorted(run("learn", "masks", "--start", "start", "--json")["origins"]) == [0, 1]


def test_labels_as_users_save_them_give_the_same_objects():
    colours = np.random.default_rng(0).integers(0, 200, (LABELS.max() + 1, 3), np.uint8)
    colours[0] = 255
    Image.fromarray(LABELS.astype(np.uint16) * 1000).save("deep.png")
    Image.fromarray(colours[LABELS]).save("colours.png")
    Image.fromarray(LABELS == 0).save("black.png")
    tifffile.imwrite("floats.tif", LABELS.astype(np.float32))
    tifffile.imwrite("pages.tif", (np.unique(LABELS)[1:, None, None] == LABELS).astype(np.uint8))
    expected = sorted(mask.tobytes() for mask in whole_objects(LABELS, "labels", None))
    for name in "deep.png", "colours.png", "black.png", "floats.tif", "pages.tif":
        assert sorted(mask.tobytes() for mask in whole_objects(read_outlines(name), name, (90, 90))) == expected


def test_our_own_rois_come_back_pixel_for_pixel():
    objects = find_objects(scene([RING, CROSS], 0, noise=0), [RING, CROSS])
    pieces = read_outlines(write_objects(objects, "scene", ".")["rois"])
    for piece, mask in zip(pieces, objects.masks(), strict=True):
        assert np.array_equal(np.argwhere(piece.mask) + piece.corner, np.argwhere(mask))


def test_ovals_rectangles_and_polygons_are_areas_and_lines_are_not():
    box = {"left": 10, "top": 20, "right": 40, "bottom": 40}
    line = ImagejRoi(roitype=ROI_TYPE.LINE, name="line", x1=1, y1=1, x2=9, y2=9, **box)
    areas = [ImagejRoi(roitype=kind, name=kind.name, **box) for kind in (ROI_TYPE.RECT, ROI_TYPE.OVAL)]
    roiwrite("set.zip", [line, *areas, ImagejRoi.frompoints([[5.0, 5.0], [45.0, 5.0], [5.0, 25.0]])])
    assert [piece.mask.sum() for piece in read_outlines("set.zip")] == pytest.approx([600, 471, 400], rel=0.02)
    roiwrite("line.roi", line)
    with pytest.raises(InputError, match="no ROI with an area"):
        read_outlines("line.roi")
    Image.new("L", (8, 8)).save("small.png")
    assert "lie outside it" in run("learn", "small.png", "--labels", "set.zip", status=1)


def test_labels_go_with_their_images():
    Path("cells").mkdir()
    Image.fromarray(LABELS > 0).save("cells/a.png")
    Image.fromarray(LABELS.astype(np.uint8)).save("cells/a_labels.png")
    facts = run(
        "learn", "cells", "--labels", "cells/{stem}_labels.png", "--name", "mine", "--backend", "scipy", "--json"
    )
    assert sum(facts["counts"]) == 9
    found = run("cover", "cells/a.png", "--templates", "saddlery-out/mine.templates.h5", "--backend", "scipy", "--json")
    assert (found["count"], found["shape"]) == (9, "learned")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("masks", 2, "give --size"),
        ("--size 9", 2, "give an IMAGE"),
        ("masks --size 200", 1, "larger than the examples"),
        ("blank.png --size 9", 1, "blank"),
        ("masks --labels labels.png", 1, "3 images, but --labels names 1 file"),
        ("masks/0.png --labels labels.png", 1, "labels in labels.png have the shape (90, 90)"),
        ("masks --labels {stem}.zip", 1, "0.zip cannot be read"),
        ("--labels photo.png", 1, "no label image"),
    ],
)
def test_bad_input_is_named(arguments, status, message):
    Image.new("L", (40, 40)).save("blank.png")
    Image.fromarray(LABELS.astype(np.uint8)).save("labels.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40), np.uint8)).save("photo.png")
    assert message in run("learn", *arguments.split(), status=status)

"""What `saddlery cover` reads, and what it leaves in the output folder."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import draw

from saddlery import resume
from saddlery_problems.objects import jobs
from test_command import in_scratch_folder, saddlery  # noqa: F401
from test_images import OME_SIZES
from test_masks import write_ilastik

CENTRES = [(22, 25), (30, 44), (60, 80), (66, 30)]


def disks(count=4):
    image = np.zeros((90, 110), np.uint8)
    for centre in CENTRES[:count]:
        image[draw.disk(centre, 12)] = 255
    return image


def photograph(count=4):
    noise = np.random.default_rng(0).normal(40, 4, (90, 110))
    return np.uint8(ndimage.gaussian_filter(0.6 * disks(count), 1) + noise)


def save(name, pixels):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name)


def run(line, code=0):
    done = saddlery(*shlex.split(line), "--json")
    assert done.exit_code == code, done.output
    return json.loads(done.stdout)


def rows(facts):
    with Path(facts["table"]).open(encoding="utf-8") as table:
        return list(csv.DictReader(table))


def places(facts, axes="yx"):
    return np.array([[float(row[axis]) for axis in axes] for row in rows(facts)])


def contents(folder="saddlery-out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_same_picture_gives_the_same_objects_in_each_form():
    grey = photograph()
    save("grey.png", grey)
    save("rgb.bmp", np.dstack([grey] * 3))
    Image.fromarray(np.dstack([grey] * 3)).convert("CMYK").save("cmyk.tif")
    tifffile.imwrite("float.tif", grey / 255)
    tifffile.imwrite("deep.tif", np.uint16(grey) * 257, ome=True)
    tifffile.imwrite("white.tif", ~grey, photometric="miniswhite")
    tifffile.imwrite("channels.tif", np.stack([grey[::-1], grey]), imagej=True)
    tifffile.imwrite("pages.tif", np.stack([grey, grey[::-1]]))
    forms = (
        "rgb.bmp",
        "cmyk.tif",
        "float.tif",
        "deep.tif",
        "white.tif",
        "channels.tif --channel 2",
        "pages.tif --page 1",
    )
    first = tifffile.imread(run("grey.png")["labels"])
    assert first.max() == 4
    for form in forms:
        np.testing.assert_array_equal(tifffile.imread(run(form)["labels"]), first, form)
    assert Path("saddlery-out/channels.tif.channel-2.objects.csv").exists()


@pytest.mark.parametrize(
    ("options", "column", "factor"),
    [("", "x_um", 0.25), ("--unit nm", "x_nm", 250), ("--pixel-size 2 --unit mm", "x_mm", 2)],
)
def test_physical_sizes(options, column, factor):
    tifffile.imwrite("a.tif", disks(), ome=True, metadata=OME_SIZES | {"PhysicalSizeY": 0.25})
    np.testing.assert_allclose(places(run(f"a.tif {options}"), [column]).T[0] / factor, [25, 44, 80, 30], atol=1)


@pytest.mark.parametrize("pixels", [disks(), photograph()], ids=["mask", "photograph"])
def test_the_settings_can_be_pasted_back(pixels):
    save("a.png", pixels)
    first = run("a.png --pixel-size 0.3")
    found = places(first, ["y_um", "x_um"])
    assert f"settings     {first['options']}\n" in saddlery("a.png", "--pixel-size", 0.3).stdout
    np.testing.assert_allclose(places(run(f"a.png {first['options']}"), ["y_um", "x_um"]), found, atol=0.3)


@pytest.mark.parametrize(
    "option",
    [
        "--foreground mask.png",
        "--foreground {stem}_Probabilities.h5",
        "--marks marks.png",
        "--foreground-colour red",
        "--background-colour 0,200,0",
        "--background-colour '#00c800'",
    ],
)
def test_foregrounds_find_objects_that_differ_only_in_hue(option):
    mask = disks() > 0
    save("a.png", np.uint8(np.where(mask[..., None], (200, 0, 0), (0, 200, 0))))
    save("mask.png", mask)
    save("marks.png", np.uint8(np.where(np.arange(90)[:, None] == 60, 2 - mask, 0)))
    write_ilastik("a_Probabilities.h5", np.float32(np.dstack([0.9 - 0.8 * mask, 0.1 + 0.8 * mask])), "yxc")
    facts = run(f"a.png {option}")
    np.testing.assert_allclose(places(facts), CENTRES, atol=1.5)
    assert ("--foreground-class 2" in facts["options"]) == option.endswith("h5")


def test_a_local_threshold_infers_the_polarity():
    save("a.png", ~photograph())
    facts = run("a.png --local-threshold 50")
    assert (facts["count"], facts["polarity"]) == (4, "dark")


def test_templates_turned_scaled_and_mirrored():
    shape, image = np.zeros((15, 11), np.uint8), np.zeros((70, 90), np.uint8)
    shape[:, :4] = shape[-4:] = 255
    image[5:20, 5:16], image[40:51, 10:25], image[10:25, 50:61] = shape, np.rot90(shape), shape[:, ::-1]
    save("a.png", image)
    save("shape.png", ~np.pad(shape, 2))
    facts = run("a.png --template shape.png --turns 4 --scales 1,2 --mirror")
    assert facts["count"] == 3
    np.testing.assert_array_equal(tifffile.imread(facts["labels"]) > 0, image > 0)


def test_a_volume_with_unequal_voxels():
    centres, (z, y, x) = [(6, 16, 16), (10, 30, 44), (16, 44, 18)], np.ogrid[:24, :60, :64]
    volume = np.uint8(200 * sum((2 * (z - a)) ** 2 + (y - b) ** 2 + (x - c) ** 2 < 81 for a, b, c in centres))
    tifffile.imwrite("a.tif", volume, imagej=True, resolution=(2, 2), metadata={"axes": "ZYX", "unit": "um"})
    assert "--volume" in saddlery("a.tif").stderr
    facts = run("a.tif --volume --shape ball")
    assert (facts["pixel_size"], "coco" in facts) == ([1, 0.5, 0.5], False)
    np.testing.assert_allclose(places(facts, "zyx"), centres, atol=1.5)
    tifffile.imwrite("b.tif", volume)
    assert "--pixel-size Z,Y,X" in saddlery("b.tif", "--volume").stdout
    assert run("b.tif --volume --pixel-size 2,1,1 --background-colour 0")["count"] == 3


def test_a_folder_gives_one_table_and_a_bad_file_stops_nothing():
    save("in/a.png", disks(2))
    tifffile.imwrite("in/c.tif", disks(3), imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    save("=1+1.png", disks(1))
    for name in "b.png", "notes.txt", "._a.png":
        Path("in", name).write_text("not a picture")
    facts = run("in =1+1.png missing.png in/a.png", code=1)
    assert [failure["file"] for failure in facts["failed"]] == ["in/b.png", "missing.png"]
    assert (facts["count"], [one["count"] for one in facts["runs"]]) == (6, [2, 3, 1])
    assert [row["file"] for row in rows(facts)] == ["in/a.png"] * 2 + ["in/c.tif"] * 3 + ["'=1+1.png"]
    assert [bool(row["x_um"]) for row in rows(facts)] == [False] * 2 + [True] * 3 + [False]
    done = saddlery("in")
    assert "5 objects in 2 images\nfailed       in/b.png\n" in done.stdout
    assert done.stderr.startswith("Error: in/b.png: cannot read")
    assert len(rows(facts)) == 6  # the second call's joint table has a name of its own


def test_a_folder_that_holds_its_own_results_and_masks():
    for name, count in ("a", 2), ("b", 3):
        save(f"in/{name}.png", disks())
        save(f"in/{name}_mask.png", disks(count))
    assert run("in --out in --foreground in/{stem}_mask.png")["count"] == 5
    first = contents("in")
    run("in --out in --foreground in/{stem}_mask.png")
    assert contents("in") == first


@pytest.mark.parametrize(("error", "code", "done"), [(KeyboardInterrupt, 130, 1), (ZeroDivisionError, 1, 2)])
def test_a_batch_keeps_what_it_has_after_ctrl_c_or_a_fault(monkeypatch, error, code, done):
    def read(path, **options):
        if path.name == "b.png":
            raise error
        return real(path, **options)

    real = jobs.read_picture
    monkeypatch.setattr(jobs, "read_picture", read)
    for name in "abc":
        save(f"{name}.png", disks(1))
    assert len(rows(run("a.png b.png c.png", code))) == done


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
def test_a_batch_that_stops_short():
    save("in/a.png", disks())
    assert run("in --time-limit 0", code=3)["runs"][0]["status"] == "time-limit"


def test_images_of_one_name_keep_their_own_results():
    save("one/a.png", disks(1))
    save("two/a.png", disks(2))
    one, two = run("one/a.png"), run("two/a.png")
    assert [Path(facts["table"]).name for facts in (one, two)] == ["a.png.objects.csv", "a.png-2.objects.csv"]
    assert [facts["table"] for facts in run("two one")["runs"]] == [two["table"], one["table"]]
    assert run("two/a.png --mu 5000")["table"] == two["table"]
    assert (len(rows(one)), len(rows(two))) == (1, 0)


def test_no_input_and_no_strange_file_is_replaced():
    save("a.png", disks())
    save("a.png.overlay.png", disks(1))
    theirs = Path("a.png.overlay.png").read_bytes()
    labels = run("a.png --out .")["labels"]
    before = Path(labels).read_bytes()
    assert run(f"a.png --out . --foreground {labels} --mu 5000")["labels"] != labels
    assert (Path("a.png.overlay.png").read_bytes(), Path(labels).read_bytes()) == (theirs, before)


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
def test_resume_needs_no_input_and_spares_other_results():
    tifffile.imwrite("a.tif", photograph(), imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    run("a.tif --out whole")
    saddlery("a.tif", "--checkpoint", "run.h5", "--time-limit", 0)
    tifffile.imwrite("a.tif", disks(1))
    other = run("a.tif")
    Path("a.tif").unlink()
    resume("run.h5")
    assert contents("whole").items() <= contents().items()
    assert len(rows(other)) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.png a.png --checkpoint run.h5", "a single input file"),
        ("empty", "no images in empty"),
        ("a.png --foreground a.png --local-threshold 9", "only one of --foreground and --local-threshold"),
        ("a.png --template a.png --shape disk", "only one of --template and --shape"),
        ("a.png --mirror", "--mirror goes with --template"),
        ("a.png --foreground-class 1", "goes with --foreground"),
        ("a.png --foreground missing.h5", "cannot read missing.h5"),
        ("a.png --foreground-colour reddish", "is no colour"),
        ("a.png --pixel-size 0", "from 1e-09"),
        ("a.png --pixel-size nan", "from 1e-09"),
        ("a.png --pixel-size 2,1,1", "one size or Y,X"),
        ("a.png --shape ball", "for volumes"),
        ("a.png --channel 2", "1 channel, counted from 1"),
        ("a.png --page 1 --volume", "only one of --page and --volume"),
    ],
)
def test_bad_options_get_one_error_and_write_nothing(line, message):
    save("a.png", disks())
    Path("empty").mkdir()
    done = saddlery(*line.split())
    assert done.exit_code in (1, 2)
    assert done.stderr.count("Error:") == 1
    assert message in done.stderr
    assert not list(Path().glob("saddlery-out/*"))

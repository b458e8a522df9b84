"""With real worker processes. The tests share one cluster, since starting one takes seconds."""

import json
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest
import tifffile
import zarr
from click.testing import CliRunner
from PIL import Image
from scipy.signal import fftconvolve
from skimage.morphology import disk

from saddlery import InputError, compare
from saddlery.cli import main
from saddlery.cluster import crew
from saddlery_problems import cover, cover_tiles
from saddlery_problems.objects.posed import resized
from saddlery_problems.tiling.layout import Layout
from saddlery_problems.tiling.sources import Source
from saddlery_problems.tiling.tasks import Tiling

pytestmark = pytest.mark.xdist_group("cluster")

TEMPLATES = [disk(3), disk(4), np.tri(6, 8)]


def scene(seed, shape=(290, 270), count=420):
    x = np.zeros((len(TEMPLATES), *shape))
    x.flat[(rng := np.random.default_rng(seed)).choice(x.size, count)] = 1
    return ((painted(x) > 0.5) ^ (rng.random(shape) < 0.03)).astype(np.uint8)


def centred(template):
    """With odd sides, so that `fftconvolve` agrees on its centre."""
    return np.pad(template, [(0, 1 - n % 2) for n in template.shape]).astype(float)


def painted(x):
    return sum(fftconvolve(plane, centred(template), "same") for plane, template in zip(x, TEMPLATES, strict=True))


def primal(f, support, weights):
    x = np.zeros((len(TEMPLATES), *f.shape))
    np.add.at(x, tuple(support.T), weights)
    depth = painted(x)
    return 5 * x.sum() + (f * np.maximum(1 - depth, 0) + (1.0 - f) * depth).sum()


def dual(f, v):
    prices = [5 + fftconvolve(1.0 - f - f * v, centred(template)[::-1, ::-1], "same") for template in TEMPLATES]
    return (f * v).sum() + np.minimum(prices, 0).sum()


@pytest.fixture(scope="module")
def client():
    with crew(workers=2) as hands:
        yield hands.client


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout or "null") or result.stderr


def test_tiles_give_the_answer_and_the_certificate_of_the_whole(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", f := scene(0), tile=(64, 64), compression="zlib")
    found, whole = cover_tiles(tmp_path / "a.tif", TEMPLATES, 5, tmp_path / "run", tile=150), cover(f, TEMPLATES, 5)
    assert (found.tiles, found.status) == (4, "converged")
    assert found.primal == pytest.approx(primal(f, found.support, found.x), rel=1e-9)
    assert found.dual == pytest.approx(dual(f, found.v(0, 0, *f.shape)), rel=1e-9)
    assert found.objective == pytest.approx(primal(f, found.placements, 1), rel=1e-9)
    assert found.primal == pytest.approx(whole.relaxed.primal, rel=1e-4)
    assert found.objective == pytest.approx(whole.objective, rel=1e-3)


def test_objects_with_two_equal_places_across_a_seam_count_once(tmp_path):
    f = np.zeros((200, 200), np.uint8)
    for at in range(10, 200, 20):  # a 5 by 5 square fits each of these in two ways, with a centre in either tile
        f[at - 2 : at + 3, 97:103] = f[97:103, at - 2 : at + 3] = 255
    zarr.save_array(tmp_path / "a.zarr", f[None])
    found = cover_tiles(tmp_path / "a.zarr", [np.ones((5, 5))], 8, tmp_path / "run", levels=(0, 255), tile=100)
    assert (len(found.placements), found.objective, found.status) == (20, pytest.approx(20 * 13), "converged")


def test_a_stopped_run_goes_on_and_another_problem_is_refused(tmp_path, monkeypatch):
    tifffile.imwrite(path := tmp_path / "a.tif", scene(1, (130, 400), 150))
    plain, covered = Tiling.cover, []

    def stopping(self, patch):
        if len(covered) == 2:
            covered.append("stop")
            raise KeyboardInterrupt
        covered.append(patch.box)
        plain(self, patch)

    monkeypatch.setattr(Tiling, "cover", stopping)
    with pytest.raises(KeyboardInterrupt):
        cover_tiles(path, TEMPLATES, 5, tmp_path / "run", tile=140)
    assert cover_tiles(path, TEMPLATES, 5, tmp_path / "run", tile=140).status == "converged"
    assert len(covered) == len(set(covered)) == 4
    with pytest.raises(InputError, match="other settings"):
        cover_tiles(path, TEMPLATES, 6, tmp_path / "run", tile=140)


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (np.zeros((300, 300, 3), np.uint8), {"channel": 4}, "no --channel 4"),
        (np.zeros((5, 30, 30), np.uint8), {}, "5 pages; choose one with --page"),
        (np.full((300, 300), np.nan, np.float32), {}, "NaN"),
        (np.zeros((300, 300), np.uint8), {"tile": 50}, "tiles of 128 pixels"),
        (np.zeros((300, 300), np.uint8), {"levels": (1, 1)}, "two different numbers"),
        (np.zeros((300, 300), np.uint8), {"workers": 1, "scheduler": "x"}, "not both"),
    ],
)
def test_bad_input_is_refused(pixels, options, message, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    with pytest.raises(InputError, match=message):
        cover_tiles(tmp_path / "a.tif", TEMPLATES, 5, tmp_path / "run", **options)


def test_a_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    assert {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}


def test_a_killed_worker_loses_nothing(client, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", scene(2, (260, 520), 500))
    victim = psutil.Process(next(iter(client.run(lambda: psutil.Process().pid).values())))

    def kill():
        while not any(tmp_path.glob("run/*.h5")):
            time.sleep(0.01)
        victim.kill()

    threading.Thread(target=kill, daemon=True).start()
    found = cover_tiles(path, TEMPLATES, 5, tmp_path / "run", tile=130, scheduler=client)
    alone = cover_tiles(path, TEMPLATES, 5, tmp_path / "alone", tile=130)
    assert not victim.is_running()
    assert np.array_equal(found.placements, alone.placements)
    assert (found.primal, found.dual) == (alone.primal, alone.dual)


def folder_of_images(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for seed in range(3):
        Image.fromarray(255 * scene(seed, (60, 70), 9)).save(folder / f"{seed}.png")
    Image.fromarray(255 * disk(4)).save(template := tmp_path / "disk.png")
    return folder, template


def test_a_folder_on_a_cluster_gives_the_same_table(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder_of_images(tmp_path)[0] / "broken.png").write_bytes(b"no picture")
    alone = run("cover", "in", "--template", "disk.png", "--out", "alone")
    spread = run("cover", "in", "--template", "disk.png", "--out", "spread", "--scheduler", client.scheduler.address)
    assert spread[0] == alone[0] == 1
    assert spread[1]["failed"] == alone[1]["failed"]
    assert (tmp_path / "spread/joint.csv").read_text() == (tmp_path / "alone/joint.csv").read_text()


def test_a_stopped_batch_goes_on_unless_an_input_changed(tmp_path, monkeypatch):
    from saddlery_problems.objects.jobs import Cover

    (folder, template), plain, posed = folder_of_images(tmp_path), Cover.job, []

    def stopping(self, image, *more):
        posed.append(image.name)
        if len(posed) in (3, 7):
            raise KeyboardInterrupt
        return plain(self, image, *more)

    monkeypatch.setattr(Cover, "job", stopping)
    command = "cover", folder, "--template", template, "--out", tmp_path / "out"
    assert run(*command)[0] == 130
    status, facts = run(*command)
    assert (status, len(facts["runs"]), posed) == (0, 3, ["0.png", "1.png", "2.png", "2.png"])
    assert run(*command)[0] == 130
    Image.fromarray(255 * disk(3)).save(template)
    assert (run(*command)[0], len(posed)) == (0, 10)


def test_a_comparison_on_a_cluster(client):
    rows = compare("figure4", ["working-set", "accelerated"], "scipy", repeats=2, scheduler=client).rows
    assert [row["status"] for row in rows] == ["converged", "converged", "refused"]


def test_the_command_covers_a_grey_image_by_tiles(tmp_path):
    x = np.zeros((420, 440))
    x[18::32, 14::31] = 1
    noise = np.random.default_rng(0).normal(0, 300, x.shape)
    tifffile.imwrite(
        path := tmp_path / "a.tif", (9000 - 4000 * fftconvolve(x, disk(5), "same") + noise).astype(np.uint16)
    )
    status, facts = run("cover", path, "--tile", 230, "--out", tmp_path)
    table = np.genfromtxt(facts["table"], delimiter=",", names=True)
    assert (status, facts["tiles"], facts["count"]) == (0, 4, x.sum())
    assert np.abs(np.column_stack([table["y"], table["x"]]) - np.argwhere(x)).max() <= 1
    assert not list(tmp_path.glob(".*tiles*"))
    assert "--marks" in run("cover", path, "--tile", 230, "--marks", path)[1]


@pytest.mark.parametrize("sides", [(1, 0.5), (0.5, 1), (1, 1)])
def test_tiles_and_the_whole_agree_whatever_the_pixels_shape(sides, tmp_path):
    rows, columns = np.mgrid[:120, :120] % 60 - 30
    mask = np.hypot(rows * sides[0] / sides[1], columns) < (
        14 if sides[0] > sides[1] else 13.5
    )  # above the range, which invites twins
    tifffile.imwrite(path := tmp_path / "a.tif", np.uint8(255 * mask))
    options = path, "--diameter", 20, "--pixel-size", ",".join(map(str, sides)), "--out", tmp_path
    whole, tiled = run("cover", *options)[1], run("cover", *options, "--tile", 768)[1]
    assert (tiled["count"], tiled["mu"]) == (whole["count"], whole["mu"])
    assert tiled["count"] == 4


@pytest.mark.parametrize("rows", [50, 211])
def test_windows_are_resampled_as_the_whole_is(rows, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", f := scene(0, (90, 70), 40))
    source = replace(Source.of(path), rows=rows)
    for box in Layout(source.extent.shape, 32).tiles:
        np.testing.assert_allclose(source.foreground(box), resized(f, (rows, 70))[box.inside(source.extent)], atol=1e-6)


def test_tiles_take_the_default_tolerance_of_the_whole(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", 255 * np.pad(disk(45), 4))
    options = path, "--diameter", 10, "--out", tmp_path
    whole, (status, tiled) = run("cover", *options)[1], run("cover", *options, "--tile", 768)
    assert (status, tiled["status"]) == (0, "converged")
    assert 1e-3 < tiled["gap"] <= tiled["tol"] == whole["tol"]
    assert run("cover", *options, "--tile", 768, "--tol", 0.2)[1]["tol"] == 0.2


def test_tiles_take_any_plane_of_a_stack_and_blame_bad_levels(tmp_path):
    stack = np.zeros((2, 5, 60, 80), np.uint8)
    stack[1, 3, 15:26, 45:56] = disk(5)
    tifffile.imwrite(path := tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    assert cover_tiles(path, [disk(5)], 5, tmp_path / "run", time=2, page=4).placements.tolist() == [[0, 20, 50]]
    with pytest.raises(InputError, match="other settings"):
        cover_tiles(path, [disk(5)], 5, tmp_path / "run", time=2, page=3)
    tifffile.imwrite(path, stack[1, 3])
    assert "Invalid value for '--levels'" in run("cover", path, "--levels", "nan", 1, "--out", tmp_path)[1]


def ome_zarr(path, channels, version):
    """In bioformats2raw's layout, with levels that only the metadata names."""
    root = zarr.open_group(path, mode="w", zarr_format=version)
    image, values = root.create_group("0"), channels[None, :, None]
    image.create_array("s0", shape=values.shape, dtype=values.dtype)[...] = values
    axes = [{"name": name} for name in "tcz"] + [{"name": name, "unit": "nanometer"} for name in "yx"]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, 500, 250]}]}
    ome = {"multiscales": [{"axes": axes, "datasets": [level]}], "omero": {"channels": [{}, {"label": "green"}, {}]}}
    image.attrs.update(ome if version == 2 else {"ome": ome})


SIZES = {"PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
WITH_CHANNELS = {
    "v2.zarr": lambda path, channels: ome_zarr(path, channels, 2),
    "v3.zarr": lambda path, channels: ome_zarr(path, channels, 3),
    "bare.zarr": lambda path, channels: zarr.create_array(path, data=np.dstack(channels)),
    "rgb.tif": lambda path, channels: tifffile.imwrite(path, np.dstack(channels), tile=(32, 32), compression="zlib"),
    "a.ome.tif": lambda path, channels: tifffile.imwrite(
        path, channels, photometric="minisblack", metadata={"axes": "CYX", **SIZES}
    ),
}


@pytest.mark.parametrize("name", WITH_CHANNELS)
def test_tiles_take_a_channel_and_the_pixel_size(name, tmp_path):
    channels = np.zeros((3, 60, 80), np.uint8)
    channels[1, 17:24, 44:57] = channels[2, 37:44, 4:17] = 255 * disk(6)[::2]  # round in micrometres
    WITH_CHANNELS[name](path := tmp_path / name, channels)
    options = [path, "--tile", 500, "--diameter", "9-12", "--out", tmp_path]
    assert name == "rgb.tif" or "choose one with --channel" in run("cover", *options)[1]
    options += ["--pixel-size", "0.5,0.25"] if name in ("bare.zarr", "rgb.tif") else []
    _, facts = run("cover", *options, "--channel", 2 if name in ("bare.zarr", "a.ome.tif") else "green")
    row = np.genfromtxt(facts["table"], delimiter=",", names=True)
    assert [row[column] for column in ("y", "x", "y_um", "x_um")] == [20, 50, 10, 12.5]
    assert row["area_um2"] == row["area"] / 8


def test_a_small_zarr_image_is_read_whole_by_every_command_and_in_a_folder(tmp_path):
    channels = np.zeros((3, 60, 80), np.uint8)
    channels[1] = 255 * (np.hypot(*(np.mgrid[:60, :80] - 30) * [[[2]], [[1]]]) < 20)  # round in micrometres
    ome_zarr(path := tmp_path / "in" / "a.zarr", channels, 3)
    options = "--channel", "green", "--out", tmp_path
    facts = run("cover", path, *options)[1]
    assert (facts["count"], facts["pixel_size"], "labels" in facts) == (1, [0.5, 0.25], True)
    assert run("cover", path.parent, *options)[1]["count"] == 1
    assert run("segment", path, "-k", 2, *options)[1]["regions"] == 2


def test_workers_leave_ctrl_c_to_the_caller(client):
    assert client.submit(signal.getsignal, signal.SIGINT).result() is signal.SIG_IGN

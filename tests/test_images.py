import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageFile, ImageOps

from saddlery import InputError, TooLargeError
from saddlery_problems.images import read_image, read_picture, stacks

GREY = (np.arange(35).reshape(5, 7) * 7).astype(np.uint8)
RGB = np.dstack([GREY] * 3)
DEEP = 1000 + GREY.astype(np.uint16) // 7


def shuffled_palette():
    picture = Image.fromarray(GREY ^ 85).convert("P")
    picture.putpalette(np.repeat(np.arange(256) ^ 85, 3).tolist())
    return picture


def write_pages(path, *pages, **options):
    with tifffile.TiffWriter(path, **options) as file:
        for pixels, own in pages:
            file.write(pixels, **own)


WRITERS = {
    "grey.png": Image.fromarray(GREY).save,
    "rgb.bmp": Image.fromarray(RGB).save,
    "opaque.png": Image.fromarray(RGB).convert("RGBA").save,
    "palette.png": shuffled_palette().save,
    "palette.gif": shuffled_palette().save,
    "palette.tif": shuffled_palette().save,
    "cmyk.tif": Image.fromarray(RGB).convert("CMYK").save,
    "deep.pgm": Image.fromarray(DEEP).save,
    "deep-rgb.png": lambda path: path.write_bytes(imagecodecs.png_encode(np.dstack([DEEP] * 3))),
    "offset-int32.tif": lambda path: tifffile.imwrite(path, 2**30 + GREY.astype(np.int32)),
    "huge-float.tif": lambda path: tifffile.imwrite(path, np.float32((GREY - 119.0) * 2.5e36)),
    "float.TIFF": lambda path: tifffile.imwrite(path, GREY / 1e6),
    "white-is-zero.tif": lambda path: tifffile.imwrite(path, ~GREY, photometric="miniswhite"),
    "planar.tif": lambda path: tifffile.imwrite(path, np.stack([GREY] * 3), photometric="rgb", planarconfig=2),
    "big-endian.tif": lambda path: tifffile.imwrite(path, DEEP, byteorder=">", compression="lzw"),
    "ome.tif": lambda path: tifffile.imwrite(path, DEEP, ome=True),
    "ome-rgb.tif": lambda path: tifffile.imwrite(path, RGB, ome=True),
    "imagej.tif": lambda path: tifffile.imwrite(path, DEEP, imagej=True),
    "imagej-rgb.tif": lambda path: tifffile.imwrite(path, RGB, imagej=True),
    "with-thumbnail.tif": lambda path: write_pages(path, (GREY, {}), (GREY[::2, ::2], {"subfiletype": 1})),
    "tiff-without-suffix": lambda path: tifffile.imwrite(path, DEEP),
    "really-png.tif": lambda path: Image.fromarray(GREY).save(path, "PNG"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_picture(tmp_path, name):
    WRITERS[name](tmp_path / name)
    grey = read_image(tmp_path / name).mean(axis=2)
    np.testing.assert_allclose((grey - grey.min()) / np.ptp(grey), GREY / GREY.max(), atol=1e-4)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, orientation):
    picture, path = Image.fromarray(GREY), tmp_path / "turned.png"
    exif = picture.getexif()
    exif[ExifTags.Base.Orientation] = orientation
    picture.save(path, exif=exif)
    with Image.open(path) as saved:
        np.testing.assert_array_equal(read_image(path)[..., 0], ImageOps.exif_transpose(saved))


@pytest.mark.parametrize("level", [0, 255])
def test_a_shape_on_a_transparent_ground_stays_visible(tmp_path, level):
    Image.fromarray(np.dstack([np.full_like(GREY, level), 255 * (GREY > 100).astype(np.uint8)])).save(
        tmp_path / "a.png"
    )
    np.testing.assert_array_equal(read_image(tmp_path / "a.png")[..., 0], np.where(GREY > 100, level, 255 - level))


def test_transparent_corners_of_a_photograph_do_not_stand_out(tmp_path):
    alpha = np.full_like(GREY, 255)
    alpha[::4, ::6] = 0
    Image.fromarray(np.dstack([GREY, alpha])).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png")[..., 0], np.where(alpha, GREY, np.median(GREY)))


def test_a_stack_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([GREY] * 6))
    with pytest.raises(InputError, match=r"holds 6 pages.*on its own"):
        read_image(tmp_path / "stack.tif")


@pytest.mark.parametrize("name", ["grey.png", "float.TIFF"])
def test_the_pixel_limit(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(stacks, "PIXEL_LIMIT", 34)
    with pytest.raises(TooLargeError, match="35 pixels"):
        read_image(tmp_path / name)


HYPER = np.random.default_rng(0).integers(0, 4096, (2, 6, 3, 5, 7), np.uint16)
STACK = HYPER[0, :, 0]
OME_SIZES = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
IMAGEJ = {"imagej": True, "resolution": (4, 2), "metadata": {"axes": "TZCYX", "unit": "micron", "spacing": 2}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize(
    ("order", "options"),
    [
        ((0, 1, 2), IMAGEJ),
        ((0, 1, 2), IMAGEJ | {"truncate": True}),
        ((0, 1, 2), IMAGEJ | {"compression": "zlib"}),
        ((0, 1, 2), {"ome": True, "metadata": {"axes": "TZCYX", **OME_SIZES}}),
        ((2, 0, 1), {"ome": True, "metadata": {"axes": "CTZYX", **OME_SIZES}}),
    ],
    ids=["imagej", "imagej above 4 GB", "imagej compressed", "ome", "ome in another order"],
)
def test_hyperstacks(path, order, options):
    tifffile.imwrite(path, HYPER.transpose(*order, 3, 4), photometric="minisblack", **options)
    volume, plane = read_picture(path, time=2, channel=3), read_picture(path, time=1, channel="2", page=5)
    np.testing.assert_array_equal(volume.pixels, HYPER[1, :, 2])
    np.testing.assert_array_equal(plane.pixels[..., 0], HYPER[0, 4, 1])
    assert (volume.shape, plane.shape) == ((6, 5, 7), (5, 7))
    assert (volume.spacing, plane.spacing) == ((2, 0.5, 0.25), (0.5, 0.25))
    whole = read_picture(path, time=1, page=5, all_channels=True)
    np.testing.assert_array_equal(whole.pixels, HYPER[0, 4].transpose(1, 2, 0))
    np.testing.assert_array_equal(read_picture(path, time=1, page=5, channel=2, all_channels=True).pixels, plane.pixels)
    for given, message in [
        ({"time": 1, "all_channels": True}, "6 pages; choose one with --page 1 to 6$"),
        ({}, "2 time points; choose one with --time 1 to 2"),
        ({"time": 1}, "3 channels.*; choose one with --channel 1 to 3"),
        ({"time": 1, "channel": 0}, "counted from 1, so there is no --channel 0"),
        ({"time": 1, "channel": 1, "page": 7}, "no --page 7"),
        ({"page": 1, "volume": True}, "one of the two"),
    ]:
        with pytest.raises(InputError, match=message):
            read_picture(path, **given)


def test_channels_by_name_and_among_the_samples(path):
    names = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(path, STACK[:2], ome=True, metadata=names)
    np.testing.assert_array_equal(read_picture(path, channel="gfp").pixels[..., 0], STACK[1])
    with pytest.raises(InputError, match=r"2 channels \(DAPI, GFP\)"):
        read_picture(path)
    tifffile.imwrite(path, np.dstack(STACK[:3]), photometric="rgb")
    np.testing.assert_array_equal(read_picture(path, channel="blue").pixels[..., 0], STACK[2])
    tifffile.imwrite(path, np.dstack(STACK), photometric="minisblack", planarconfig="contig")
    np.testing.assert_array_equal(read_picture(path, channel=5).pixels[..., 0], STACK[4])
    with pytest.raises(InputError, match="--channel 1 to 6"):
        read_picture(path)
    with pytest.raises(InputError, match=r"6 channels; save"):
        read_image(path)


PAGES = [Image.fromarray(plane) for plane in np.uint8(STACK // 16)]


@pytest.mark.parametrize(
    "write",
    [
        lambda path: tifffile.imwrite(path, STACK // 16),
        lambda path: tifffile.imwrite(path, STACK // 16, imagej=True, metadata={"axes": "ZYX"}),
        lambda path: write_pages(path, *((plane, {}) for plane in STACK // 16)),
        lambda path: PAGES[0].save(path, save_all=True, append_images=PAGES[1:]),
        lambda path: PAGES[0].save(path, "GIF", save_all=True, append_images=PAGES[1:]),
    ],
    ids=["at once", "imagej", "page by page", "pillow", "gif"],
)
def test_plain_pages_need_a_choice(path, write):
    write(path)
    with pytest.raises(InputError, match=r"6 pages.*--page 1 to 6.*--volume"):
        read_picture(path)
    np.testing.assert_array_equal(read_picture(path, page=2).pixels.mean(axis=2), STACK[1] // 16)
    np.testing.assert_array_equal(read_picture(path, volume=True).pixels, STACK // 16)


def test_pages_of_different_sizes_are_no_volume(path):
    write_pages(path, (GREY, {}), (GREY.T, {}))
    assert read_picture(path, page=2).shape == (7, 5)
    with pytest.raises(InputError, match="differ in size"):
        read_picture(path, volume=True)


def test_each_series_has_its_own_pixel_size(path):
    sizes = ({"metadata": {"PhysicalSizeX": size, "PhysicalSizeY": size}} for size in (1, 3))
    write_pages(path, *zip([GREY, GREY.T], sizes, strict=True), ome=True)
    picture = read_picture(path, series=2)
    assert (picture.shape, picture.spacing) == ((7, 5), (3, 3))
    with pytest.raises(InputError, match="--series 1 to 2"):
        read_picture(path)


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({}, None),
        ({"resolution": (72, 72)}, None),
        ({"resolution": (1200, 1200)}, None),
        ({"resolution": (118.11, 118.11), "resolutionunit": "centimeter"}, None),
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, (0.5, 0.5)),
        ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "pixel"}}, None),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "\\u00B5m"}}, (0.5, 0.5)),
        ({"imagej": True, "resolution": (20, 20), "metadata": {"unit": "mm"}}, (50, 50)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.7778, "PhysicalSizeY": 352.7778}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 1, "PhysicalSizeY": 2}, "extratags": [(274, 3, 1, 6)]}, (2, 1)),
    ],
)
def test_pixel_sizes_count_and_print_resolutions_do_not(path, options, spacing):
    tifffile.imwrite(path, GREY, **options)
    assert read_picture(path).spacing == pytest.approx(spacing)


def test_the_limit_counts_a_volume_before_any_plane_is_decoded(path, monkeypatch):
    assert stacks.PIXEL_LIMIT > 256**3
    tifffile.imwrite(path, STACK)
    monkeypatch.setattr(stacks, "PIXEL_LIMIT", 209)
    assert read_picture(path, page=1).shape == (5, 7)
    monkeypatch.setattr(tifffile.TiffPage, "asarray", None)
    with pytest.raises(TooLargeError, match="210 pixels"):
        read_picture(path, volume=True)


def test_a_png_beyond_the_limit_is_not_decoded(tmp_path, monkeypatch):
    WRITERS["grey.png"](tmp_path / "a.png")
    monkeypatch.setattr(stacks, "PIXEL_LIMIT", 34)
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    monkeypatch.delattr(Image.Image, "load")
    with pytest.raises(TooLargeError):
        read_picture(tmp_path / "a.png")

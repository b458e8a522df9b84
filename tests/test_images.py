import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from saddlery import InputError, TooLargeError
from saddlery_problems import images
from saddlery_problems.images import read_image

GREY = (np.arange(35).reshape(5, 7) * 7).astype(np.uint8)
RGB = np.dstack([GREY] * 3)
DEEP = 1000 + GREY.astype(np.uint16) // 7


def shuffled_palette():
    picture = Image.fromarray(GREY ^ 85).convert("P")
    picture.putpalette(np.repeat(np.arange(256) ^ 85, 3).tolist())
    return picture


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
    with pytest.raises(InputError, match="holds 6 pages"):
        read_image(tmp_path / "stack.tif")


@pytest.mark.parametrize("name", ["grey.png", "float.TIFF"])
def test_the_pixel_limit(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(images, "PIXEL_LIMIT", 34)
    with pytest.raises(TooLargeError, match="35 pixels"):
        read_image(tmp_path / name)

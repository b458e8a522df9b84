"""Whole images, masks, photographs and tiles agree on what a file holds."""

import logging
import shutil
from pathlib import Path

import imagecodecs
import matplotlib
import numpy as np
import pytest
import tifffile
import zarr
from click.testing import CliRunner
from PIL import Image

from saddlery import InputError
from saddlery.cli import main
from saddlery_problems import read_foreground, read_marks, read_outlines, read_photo, read_picture
from saddlery_problems.image_commands import parts_of
from saddlery_problems.images import images_in
from saddlery_problems.tiling import sources
from saddlery_problems.tiling.layout import Layout
from test_command import in_scratch_folder, saddlery  # noqa: F401
from test_command_files import disks, places, rows, run
from test_images import GREY, HYPER, WRITERS, write_pages

DATA = Path(__file__).with_name("data")
NOISE = np.random.default_rng(0).integers(0, 256, (40, 50, 4), np.uint8)
LEVELS = NOISE[..., 0]
RAMP = np.arange(256, dtype=np.uint16) * 257


def read_both_ways(path, **choices):
    """The whole picture, once it is certain that the tiles have the same values and pixel size."""
    picture, source = read_picture(path, **choices), sources.Source.of(Path(path), **choices)
    assert (source.shape, source.spacing) == (picture.shape, picture.spacing)
    for box in Layout(source.shape, max(source.shape) // 3 + 1).tiles:
        whole = picture.pixels[box.top : box.bottom, box.left : box.right].mean(axis=2, dtype=float)
        np.testing.assert_allclose(source.values(box), whole, rtol=1e-6)
    return picture


def assert_holds(picture, values):
    np.testing.assert_array_equal(picture.pixels, np.atleast_3d(values))


@pytest.mark.parametrize("name", WRITERS)
def test_tiles_agree_with_the_whole_in_every_form(name):
    WRITERS[name](Path(name))
    assert read_both_ways(name).shape == GREY.shape


@pytest.mark.parametrize(
    "layout",
    [{}, {"byteorder": ">"}, {"compression": "lzw", "rowsperstrip": 7}, {"tile": (16, 16), "bigtiff": True}],
    ids=["contiguous", "big-endian", "strips", "tiles"],
)
def test_tiles_agree_with_the_whole_in_every_layout(layout):
    deep, table = NOISE * np.uint16(3), np.random.default_rng(0).integers(0, 2**16, (3, 256), np.uint16)
    tifffile.imwrite("a.tif", 65535 - deep[..., 0], photometric="miniswhite", **layout)
    assert_holds(read_both_ways("a.tif"), deep[..., 0])
    tifffile.imwrite("a.tif", LEVELS, colormap=table, **layout)
    assert_holds(read_both_ways("a.tif"), table.T[LEVELS])
    tifffile.imwrite("a.tif", deep[..., :3].transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **layout)
    assert_holds(read_both_ways("a.tif", channel="blue"), deep[..., 2])
    tifffile.imwrite("a.tif", deep, photometric="minisblack", planarconfig="contig", **layout)
    assert_holds(read_both_ways("a.tif", channel=4), deep[..., 3])
    tifffile.imwrite("a.tif", NOISE, photometric="rgb", extrasamples=["unassalpha"], **layout)
    assert read_both_ways("a.tif").pixels.shape == (40, 50, 3)
    tifffile.imwrite("a.tif", HYPER, ome=True, photometric="minisblack", metadata={"axes": "TZCYX"}, **layout)
    assert_holds(read_both_ways("a.tif", time=2, page=3, channel=1), HYPER[1, 2, 0])


def test_premultiplied_colours_are_not_darkened_twice():
    tifffile.imwrite("a.tif", np.uint8([[[40, 20, 0, 51], [9, 8, 7, 255]]]), photometric="rgb", extrasamples=[1])
    assert read_photo("a.tif").pixels.tolist() == [[[200, 100, 0, 51], [9, 8, 7, 255]]]


def test_micromanager_positions_are_series_with_the_ome_pixel_size():
    path = DATA / "wells_MMStack.ome.tif"
    picture = read_both_ways(path, series=2)
    assert picture.spacing == (5, 5)
    assert_holds(picture, tifffile.imread(path, key=1))
    with pytest.raises(InputError, match="2 series; choose one with --series 1 to 2"):
        read_picture(path, volume=True)


def test_a_grey_palette_leaves_intensities_in_the_files_units():
    facts = run(str(shutil.copy(DATA / "grey-palette.tif", ".")))
    assert [float(row["intensity"]) for row in rows(facts)] == pytest.approx([175] * facts["count"], abs=10)
    assert facts["count"] > 0


def test_sixteen_bits_with_a_short_palette_are_the_stored_values():
    path = DATA / "sixteen-bit-palette.lsm"
    assert_holds(read_both_ways(path), tifffile.imread(path))


ANNOTATED = np.tile(RAMP, (3, 1))
ANNOTATED[:, 9::9] = [[65535], [0], [0]]
LOOKUP_TABLES = {
    "green": np.outer([0, 1, 0], RAMP),
    "gamma": np.tile(65535 * (RAMP / 65535) ** 0.7, (3, 1)),
    "hi-lo": np.column_stack([[0, 0, 65535], np.tile(RAMP[1:-1], (3, 1)), [65535, 0, 0]]),
    **{name: 65535 * matplotlib.colormaps[name](np.arange(256))[:, :3].T for name in ("viridis", "jet", "hot")},
}


@pytest.mark.parametrize("name", LOOKUP_TABLES)
def test_a_lookup_table_is_display(name):
    table = LOOKUP_TABLES[name].astype(np.uint16)
    tifffile.imwrite("a.tif", LEVELS, colormap=table)
    picture = Image.fromarray(LEVELS).convert("P")
    picture.putpalette((table.T >> 8).ravel().tolist())
    picture.save("a.png")
    for path in "a.tif", "a.png":
        assert_holds(read_both_ways(path), LEVELS)


@pytest.mark.parametrize(
    "options",
    [
        {"colormap": ANNOTATED},
        {"imagej": True, "photometric": "miniswhite"},
        {"imagej": True, "colormap": np.tile(RAMP[::-1], (3, 1))},
    ],
    ids=["annotation colours", "white is zero in imagej", "inverted in imagej"],
)
def test_other_tables_that_are_display(options):
    tifffile.imwrite("a.tif", LEVELS, **options)
    assert_holds(read_both_ways("a.tif"), LEVELS)


@pytest.mark.parametrize("colours", [2, 16, 256])
@pytest.mark.parametrize("pixels", [NOISE[..., :3], NOISE[..., [0, 0, 0]]], ids=["colour", "grey"])
@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.gif"])
def test_a_palette_gives_a_photograph_its_colours(name, pixels, colours):
    (picture := Image.fromarray(pixels).quantize(colours)).save(name)
    found = read_both_ways(name)
    np.testing.assert_array_equal(np.broadcast_to(found.pixels, pixels.shape), picture.convert("RGB"))
    assert found.white == 255


def test_a_class_of_a_palette_mask_is_its_index():
    Image.fromarray(np.zeros((96, 96), np.uint8)).save("a.png")
    mask = shutil.copy(DATA / "palette-classes.png", ".")
    np.testing.assert_allclose(places(run(f"a.png --foreground {mask} --foreground-class 1")), [[25, 25]], atol=1)
    with Image.open(mask) as classes:
        np.testing.assert_array_equal(read_outlines(mask), classes)
        np.testing.assert_array_equal(read_marks(mask, (96, 96)), classes)


def test_a_painted_mask_goes_by_its_colours_whatever_their_indices():
    picture = Image.fromarray(np.uint8(disks() == 0)).convert("P")
    picture.putpalette([255, 255, 255, 0, 0, 0])
    picture.save("a.png")
    np.testing.assert_array_equal(read_foreground("a.png", (90, 110)).values, disks() > 0)


def test_a_tiffs_orientation_is_ignored_whole_and_by_tiles():
    path = shutil.copy(DATA / "orientation-4.tif", ".")
    assert_holds(read_both_ways(path), stored := tifffile.imread(path))
    whole, tiled = run(path), run(f"{path} --tile 700")
    assert places(whole, "y").tolist() == places(tiled, "y").tolist() == [[100]]
    assert stored[tifffile.imread(whole["labels"]) > 0].mean() > 250


def test_a_tiff_without_a_photometric_tag_is_as_stored():
    picture = read_both_ways(path := DATA / "no-photometric.tif")
    assert_holds(picture, tifffile.imread(path))
    assert 1 <= picture.pixels.min() < picture.pixels.max() <= 2


def write_pnm(values, white):
    header = f"P{6 if values.ndim == 3 else 5} {values.shape[1]} {len(values)} {white}\n"
    Path("a").write_bytes(header.encode() + values.astype(">u2" if white > 255 else "u1").tobytes())


def write_packed(values, white):
    """tifffile does not pack bits, so the rows are saved as bytes and their tags are then corrected."""
    bits = white.bit_length()
    packed = np.packbits((values[..., None] >> np.arange(bits)[::-1] & 1).reshape(len(values), -1), axis=1)
    tifffile.imwrite("a", packed, metadata=None)
    with tifffile.TiffFile("a", mode="r+") as file:
        file.pages.first.tags["BitsPerSample"].overwrite(bits)
        file.pages.first.tags["ImageWidth"].overwrite(values.shape[1])


def write_jpeg2000(values, white):
    Path("a").write_bytes(imagecodecs.jpeg2k_encode(values, 0, codecformat="jp2", bitspersample=white.bit_length()))


def write_avif(values, white):
    Path("a").write_bytes(imagecodecs.avif_encode(values, 100, bitspersample=white.bit_length()))


@pytest.mark.parametrize(
    ("write", "white", "shape"),
    [
        (write_packed, 15, (40, 50)),
        (write_packed, 4095, (40, 50)),
        (write_pnm, 100, (40, 50)),
        (write_pnm, 1023, (40, 50, 3)),
        (write_pnm, 65535, (40, 50)),
        (write_pnm, 65535, (40, 50, 3)),
        (write_avif, 1023, (40, 50)),
        (write_avif, 4095, (40, 50, 3)),
        (write_jpeg2000, 4095, (40, 50)),
        (write_jpeg2000, 65535, (40, 50, 3)),
    ],
)
def test_values_keep_their_depth_and_white_is_the_formats_own(write, white, shape):
    write(values := np.random.default_rng(0).integers(0, white + 1, shape, np.uint16), white)
    picture, photo = read_both_ways("a"), read_photo("a").pixels
    assert_holds(picture, values)
    assert picture.white == white
    np.testing.assert_allclose(photo / np.iinfo(photo.dtype).max, picture.pixels / white, atol=0.002)


@pytest.mark.parametrize("shape", [(3, 16, 18), (2, 16, 18, 3)])
def test_animations_keep_their_depth(shape):
    frames = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    write_avif(frames, 4095)
    Path("a.png").write_bytes(imagecodecs.apng_encode(frames))
    for path, white in ("a", 4095), ("a.png", 65535):
        assert_holds(picture := read_both_ways(path, page=2), frames[1])
        assert picture.white == white


def test_a_stack_that_was_taken_downwards_keeps_its_calibration():
    metadata = {"unit": "um", "spacing": -2, "axes": "ZYX"}
    tifffile.imwrite("a.tif", np.stack([LEVELS] * 5), imagej=True, resolution=(2, 2), metadata=metadata)
    assert read_picture("a.tif").spacing == (2, 0.5, 0.5)


def test_twelve_bits_give_white_outputs():
    path = shutil.copy(DATA / "twelve-bit.tif", ".")
    assert read_picture(path).white == 4095
    assert CliRunner().invoke(main, ["flatten", path]).exit_code == 0
    assert tifffile.imread("saddlery-out/twelve-bit.tif.flat.tif").min() == 65535


def write_ngff(values, axes, scale, version=3):
    root = zarr.open_group("a.zarr", mode="w", zarr_format=version)
    root.create_array("0", shape=values.shape, dtype=values.dtype, chunks=(4,) * values.ndim)[...] = values
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
    ome = {"multiscales": [{"axes": axes, "datasets": [level]}]}
    root.attrs.update(ome if version == 2 else {"ome": ome})


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_axes_go_by_their_type(version):
    axes = [{"name": "frame", "type": "time"}, {"name": "wavelength", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "picometer"} for name in ("height", "row", "col")]
    write_ngff(HYPER.swapaxes(1, 2), axes, [1, 1, 900, 500, 250], version)
    plane, volume = read_both_ways("a.zarr", time=2, channel=3, page=6), read_picture("a.zarr", time=1, channel=2)
    assert_holds(plane, HYPER[1, 5, 2])
    assert_holds(volume, HYPER[0, :, 1])
    assert volume.spacing == pytest.approx((9e-4, 5e-4, 2.5e-4))


def test_ome_zarr_with_x_before_y():
    write_ngff(LEVELS.T, [{"name": name, "type": "space", "unit": "micrometer"} for name in "xy"], [2, 3])
    assert_holds(picture := read_both_ways("a.zarr"), LEVELS)
    assert picture.spacing == (3, 2)


@pytest.mark.parametrize(
    ("ngff", "ome", "imagej", "length"),
    [
        ("picometer", "pm", "pm", 1e-6),
        ("angstrom", "\N{ANGSTROM SIGN}", "\\u00C5", 1e-4),
        ("angstrom", "Å", "\\u212B", 1e-4),
        ("femtometer", "fm", "fm", 1e-9),
        ("micrometer", "µm", "Microns", 1),
        ("decimeter", "dm", "dm", 1e5),
        ("foot", "ft", "feet", 304_800),
        ("kilometer", "km", "km", 1e9),
        ("megameter", "Mm", "Mm", 1e12),
    ],
)
def test_every_unit_is_known(ngff, ome, imagej, length):
    write_ngff(GREY, [{"name": name, "type": "space", "unit": ngff} for name in "yx"], [2, 2])
    sizes = {f"PhysicalSize{axis}{end}": value for axis in "XY" for end, value in [("", 2), ("Unit", ome)]}
    tifffile.imwrite("ome.tif", GREY, ome=True, metadata=sizes)
    tifffile.imwrite("imagej.tif", GREY, imagej=True, resolution=(0.5, 0.5), metadata={"unit": imagej})
    for path in "a.zarr", "ome.tif", "imagej.tif":
        assert read_picture(path).spacing == pytest.approx((2 * length, 2 * length), rel=1e-9, abs=0)


@pytest.mark.parametrize("layout", [{}, {"compression": "zlib", "rowsperstrip": 9}, {"tile": (32, 32)}])
@pytest.mark.parametrize("options", [[], ["--tile", 500]], ids=["whole", "tiles"])
def test_a_truncated_tiff_gets_an_error(layout, options):
    tifffile.imwrite("a.tif", disks(), **layout)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-200])
    done = saddlery("a.tif", *options)
    assert (done.exit_code, "a.tif is cut short" in done.stderr) == (1, True)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"metadata": None, "compression": "zlib"}])
def test_a_truncated_stack_is_not_taken_for_a_shorter_one(options):
    tifffile.imwrite("a.tif", np.stack([LEVELS] * 20), **options)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:23_000])
    with pytest.raises(InputError, match="cut short"):
        read_picture("a.tif", volume=True)


def test_indices_without_their_palette_are_refused():
    tifffile.imwrite("a.tif", LEVELS)
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        file.pages.first.tags["PhotometricInterpretation"].overwrite(3)
    with pytest.raises(InputError, match="no palette"):
        read_picture("a.tif")


def test_a_planar_rgb_tiff_is_tiled_by_its_true_size(monkeypatch):
    tifffile.imwrite("a.tif", NOISE[..., :3].transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    for most, expected in (1999, True), (2000, False):
        monkeypatch.setattr(sources, "_MOST_WHOLE", most)
        assert sources.needs_tiles(Path("a.tif"), has_workers=True) == expected


def test_a_slides_levels_and_label_need_no_choice():
    levels = (LEVELS, {"subifds": 1, "tile": (16, 16)}), (LEVELS[::2, ::2], {"subfiletype": 1})
    write_pages("a.tif", *levels, (GREY, {"metadata": {"Name": "label image"}}), ome=True)
    assert_holds(read_both_ways("a.tif"), LEVELS)
    assert_holds(read_both_ways("a.tif", series=2), GREY)


def write_ome_set(holder):
    """Two positions of six planes, with a file for each plane. `holder` has the XML, or else every file does."""

    def xml(content, uuid):
        return f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{uuid}">{content}</OME>'

    sizes = 'SizeX="7" SizeY="5" SizeZ="6" SizeC="1" SizeT="1" PhysicalSizeX="3" PhysicalSizeY="3" PhysicalSizeZ="9"'
    images = "".join(
        f'<Image ID="Image:{p}"><Pixels ID="Pixels:{p}" DimensionOrder="XYZCT" Type="uint16" {sizes}>'
        + "".join(
            f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{p}{z}.ome.tif">urn:uuid:{p}{z}</UUID></TiffData>'
            for z in range(6)
        )
        + "</Pixels></Image>"
        for p in range(2)
    )
    Path("in").mkdir()
    Path("in/a.companion.ome").write_text(xml(images, "companion"))
    for p, z in np.ndindex(2, 6):
        content = images if holder in (None, f"{p}{z}.ome.tif") else f'<BinaryOnly MetadataFile="{holder}"/>'
        tifffile.imwrite(
            f"in/{p}{z}.ome.tif", HYPER[p, z, 0], description=xml(content, f"{p}{z}"), metadata=None, compression="zlib"
        )


@pytest.mark.parametrize("holder", [None, "a.companion.ome", "00.ome.tif"])
def test_an_ome_set_is_read_as_one_without_warnings(holder, caplog):
    write_ome_set(holder)
    for p in range(2):
        volume = read_picture(f"in/{p}0.ome.tif")
        assert_holds(volume, HYPER[p, :, 0])
        assert volume.spacing == (9, 3, 3)
    for path in "in/03.ome.tif", "in/a.companion.ome":
        assert_holds(read_both_ways(path, series=2, page=5), HYPER[1, 4, 0])
    assert [path.name for path in images_in(Path("in"))] == ["00.ome.tif", "10.ome.tif"]
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_change_to_any_file_of_an_image_is_noticed():
    write_ome_set(None)
    write_ngff(LEVELS, [{"name": "y"}, {"name": "x"}], [1, 1])
    for image, part, choices in ("in/00.ome.tif", "in/04.ome.tif", {"page": 5}), ("a.zarr", "a.zarr/0/c/1/1", {}):
        before = (source := sources.Source.of(Path(image), **choices)).stamp()
        Path(part).write_bytes(Path(part).read_bytes() + b" ")
        assert source.stamp() != before
        assert str(Path(part).resolve()) in parts_of([Path(image)])


def test_a_missing_member_or_companion_is_named(caplog):
    write_ome_set("a.companion.ome")
    Path("in/02.ome.tif").unlink()
    with pytest.raises(InputError, match="lacks plane 3"):
        read_picture("in/00.ome.tif")
    Path("in/a.companion.ome").unlink()
    assert_holds(read_picture("in/01.ome.tif"), HYPER[0, 1, 0])
    assert "a.companion.ome is missing" in caplog.text

"""Instruments' files. No library writes LIF, DM3 or LSM, so small ones are put together here, and ND2 is mocked.

The CZI files in `data` were written once from `SCENES` and `COLOURS`, by `create_czi` of Zeiss's pylibCZIrw 6.1.0.
"""

import json
import shutil
import struct
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import czifile
import mrcfile
import nd2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

from saddlery import InputError
from saddlery.cli import main
from saddlery_problems import read_outlines, read_photo, read_picture
from saddlery_problems.images import images_in
from test_command import in_scratch_folder, saddlery  # noqa: F401
from test_command_files import CENTRES, disks, places, run
from test_one_reader import DATA, assert_holds, read_both_ways

SCENES = np.random.default_rng(0).integers(0, 4096, (2, 2, 4, 3, 10, 14), np.uint16)
"""The axes are series, time, depth, channels, rows and columns."""
NAMES = ["Blue", "Green", "Red"]
PLANE = SCENES[0, 0, 0, 0]
COLOURS = np.uint8(SCENES[0, 0, 0] // 16).transpose(1, 2, 0)


def write_czi(path, monkeypatch=None):
    """`SCENES` as mosaics of two tiles."""
    shutil.copy(DATA / "scenes.czi", path)


def lif_element(number, array, axes, channels):
    """`axes` has Leica's number and the step in metres for each axis of the array, and None for the channels."""
    strides = dict(zip(axes, array.strides, strict=True))
    described = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="{min(12, 8 * array.itemsize)}" Min="0" '
        f'Max="1" NameOfMeasuredQuantity="" Unit="" LUTName="{name}" IsLUTInverted="0" BitInc="0" '
        f'BytesInc="{place * strides[None]}"/>'
        for place, (tag, name) in enumerate(channels)
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{axis[0]}" NumberOfElements="{size}" Origin="0" Unit="m" BitInc="0" '
        f'Length="{axis[1] * (size - 1)}" BytesInc="{strides[axis]}"/>'
        for axis, size in reversed(list(zip(axes, array.shape, strict=True)))
        if axis
    )
    return (
        f'<Element Name="{number}"><Data><Image><ImageDescription><Channels>{described}</Channels><Dimensions>'
        f"{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{array.nbytes}" MemoryBlockID="MemBlock_{number}"/></Element>'
    )


def write_lif_images(path, arrays, axes, channels):
    def text(string):
        return struct.pack("<BI", 42, len(string)) + string.encode("utf-16-le")

    def chunk(body):
        return struct.pack("<II", 112, len(body)) + body

    elements = "".join(lif_element(number, array, axes, channels) for number, array in enumerate(arrays))
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="a"><Children>{elements}</Children></Element>'
    blocks = (
        chunk(struct.pack("<BQ", 42, array.nbytes) + text(f"MemBlock_{number}")) + array.tobytes()
        for number, array in enumerate(arrays)
    )
    Path(path).write_bytes(chunk(text(xml + "</LMSDataContainerHeader>")) + b"".join(blocks))


def write_lif(path, monkeypatch=None):
    write_lif_images(path, SCENES, [(4, 1), (3, -2e-6), None, (2, 0.5e-6), (1, 0.25e-6)], [(0, name) for name in NAMES])


class FakeND2:
    """As much of `nd2.ND2File` as is read, for a file whose loops are time, position and depth."""

    attributes = SimpleNamespace(bitsPerComponentSignificant=12)
    volume = SimpleNamespace(axesCalibration=(0.25, 0.5, 2), axesCalibrated=(True, True, True))

    def __init__(self, path):
        channels = [SimpleNamespace(channel=SimpleNamespace(name=name), volume=self.volume) for name in NAMES]
        self.metadata = SimpleNamespace(channels=channels)
        self.sizes = dict(zip("TPZCYX", SCENES.shape, strict=True))
        self.frames = SCENES.swapaxes(0, 1).reshape(-1, *SCENES.shape[3:]).copy()

    def read_frame(self, number):
        return self.frames[number]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.frames[...] = 0  # the real frames are mapped from the file, and go when it closes


def write_nd2(path, monkeypatch):
    Path(path).touch()
    monkeypatch.setattr(nd2, "ND2File", FakeND2)


def write_lsm(path, monkeypatch=None):
    """Each page has the channels as planar RGB, and is followed by its thumbnail."""
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    facts = dict(zip(["P", "Time", "Z", "Channels", "Y", "X"], SCENES.shape, strict=True))
    facts = {f"Dimension{axis}": size for axis, size in facts.items()} | {"DataType": 2, "ScanType": 6}
    facts |= {"MagicNumber": 0x0400494C, "StructureSize": info.nbytes}
    for name, value in (facts | {"VoxelSizeX": 0.25e-6, "VoxelSizeY": 0.5e-6, "VoxelSizeZ": 2e-6}).items():
        info[name] = value
    options = {"photometric": "rgb", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(path) as file:
        for page in SCENES.reshape(-1, *SCENES.shape[3:]):
            file.write(page, extratags=[(34412, "B", info.nbytes, info.tobytes(), True)], **options)
            file.write(np.zeros((3, 5, 6), np.uint8), subfiletype=1, **options)


@pytest.mark.parametrize(
    ("name", "write", "channel", "white"),
    [
        ("a.czi", write_czi, "red", 65535),
        ("A.LIF", write_lif, "red", 4095),
        ("a.nd2", write_nd2, "red", 4095),
        ("a.lsm", write_lsm, 3, 4095),
    ],
)
def test_series_time_depth_channels_and_pixel_size(name, write, channel, white, monkeypatch):
    write(name, monkeypatch)
    volume = read_picture(name, series=2, time=1, channel=channel)
    assert_holds(volume, SCENES[1, 0, :, 2])
    assert (volume.spacing, volume.white) == (pytest.approx((2, 0.5, 0.25)), white)
    assert_holds(read_both_ways(name, series=1, time=2, page=3, channel=2), SCENES[0, 1, 2, 1])
    together = read_picture(name, series=2, time=2, page=4, all_channels=True)
    assert_holds(together, SCENES[1, 1, 3].transpose(1, 2, 0))
    with pytest.raises(InputError, match="2 series; choose one with --series 1 to 2"):
        read_picture(name)
    assert images_in(Path()) == [Path(name)]


def test_a_colour_cameras_pictures_are_rgb():
    stored = np.ascontiguousarray(COLOURS[..., ::-1])
    write_lif_images("a.lif", [stored], [(2, 1e-6), (1, 1e-6), None], [(3, "Blue"), (2, "Green"), (1, "Red")])
    for name in DATA / "colour.czi", DATA / "colour-zstd.czi", "a.lif", "a.lif":  # reading must not change the file
        np.testing.assert_array_equal(read_photo(name).pixels, COLOURS)
        assert_holds(read_both_ways(name, channel="red"), COLOURS[..., 0])
    assert read_picture(DATA / "colour.czi").spacing is None


def test_a_czi_mosaic_has_its_later_tiles_on_top_and_black_gaps():
    """The file is compressed, and its only time point is the sixth."""
    expected = np.zeros((36, 45), np.uint16)
    for tile, (top, left) in zip(SCENES[0, 0, 0], [(3, 9), (0, 0), (26, 31)], strict=True):
        expected[top : top + 10, left : left + 14] = tile
    assert_holds(read_both_ways(DATA / "mosaic-zstd.czi"), expected)


@pytest.mark.parametrize(
    ("place", "written", "cause"),
    [
        (lambda file: 0, b"no picture", "not a CZI file"),
        (lambda file: file.header.directory_position, b"DELETED\0" + bytes(8), "its directory is damaged"),
        (lambda file: file.subblock_directory[1].file_position, b"DELETED\0" + bytes(8), "its subblock at byte"),
        (lambda file: file.subblock_directory[1].offset + 14, b"\1", "it is split over several files"),
        (lambda file: file.header.directory_position + 200, None, "it is cut short"),
    ],
    ids=["header", "directory", "subblock", "parts", "end"],
)
def test_a_czi_is_not_read_in_part(place, written, cause):
    shutil.copy(DATA / "mosaic-zstd.czi", "a.czi")
    with czifile.CziFile("a.czi") as file:
        start = place(file)
    content = Path("a.czi").read_bytes()
    Path("a.czi").write_bytes(content[:start] + (written + content[start + len(written) :] if written else b""))
    with pytest.raises(InputError, match=f"cannot read a.czi as an image: {cause}"):
        read_picture("a.czi")


def test_an_uncalibrated_nd2_has_no_pixel_size(monkeypatch):
    write_nd2("a.nd2", monkeypatch)
    monkeypatch.setattr(FakeND2, "volume", SimpleNamespace(axesCalibration=(1, 1, 1), axesCalibrated=(False,) * 3))
    assert read_picture("a.nd2", series=1, time=1, page=1, channel=1).spacing is None


def write_micrograph(path, array, scales, units):
    """A tree of tags, whose list of images starts with a thumbnail."""
    version = int(path[-1])

    def words(*numbers):
        return struct.pack(f">{len(numbers)}{'Q' if version == 4 else 'I'}", *numbers)

    def leaf(value):
        value = np.frombuffer(value.encode("utf-16-le"), "<u2") if isinstance(value, str) else np.asarray(value)
        code = {"i4": 3, "u2": 4, "u4": 5, "f4": 6}[value.dtype.str[1:]]
        return b"%%%%" + (words(3, 20, code, value.size) if value.ndim else words(1, code)) + value.tobytes()

    def group(members):
        named = members.items() if isinstance(members, dict) else [("", member) for member in members]
        content = b"\0\0" + words(len(members))
        for name, value in named:
            kind, body = (20, group(value)) if isinstance(value, dict | list) else (21, leaf(value))
            content += struct.pack(">BH", kind, len(name)) + name.encode() + words(len(body)) * (version == 4) + body
        return content

    def image(values, kind, scales, units):
        axes = [
            {"Origin": np.float32(0), "Scale": np.float32(s), "Units": u} for s, u in zip(scales, units, strict=True)
        ]
        data = {"Calibrations": {"Dimension": axes[::-1]}, "Data": values, "DataType": np.uint32(kind)}
        return {"ImageData": data | {"Dimensions": list(np.uint32(values.shape[::-1]))}}

    tags = group(
        {"ImageList": [image(np.zeros((3, 3), np.int32), 23, [1, 1], ["", ""]), image(array, 10, scales, units)]}
    )
    Path(path).write_bytes(struct.pack(">I", version) + words(len(tags)) + struct.pack(">I", 1) + tags + bytes(8))


@pytest.mark.parametrize("name", ["a.dm3", "a.dm4"])
def test_digital_micrograph_axes_go_by_their_units(name):
    stack = SCENES[0, 0, :, 0]
    write_micrograph(name, stack, [2, 500, 250], ["µm", "nm", "nm"])
    assert_holds(volume := read_picture(name), stack)
    assert volume.spacing == pytest.approx((2, 0.5, 0.25))
    for unit, option in ("eV", "channel"), ("s", "time"), ("", "page"):
        write_micrograph(name, stack, [1, 5, 5], [unit, "Å", "Å"])
        assert_holds(picture := read_both_ways(name, **{option: 4}), stack[3])
        assert picture.spacing == pytest.approx((5e-4, 5e-4))
    write_micrograph(name, PLANE, [3, 3], ["1/nm", "1/nm"])
    assert read_picture(name).spacing is None
    write_micrograph(name, PLANE[0], [3], ["eV"])
    with pytest.raises(InputError, match="holds no image"):
        read_picture(name)


@contextmanager
def despite_deprecation():
    """mrcfile 1.5.4 sets the `dtype` of its header, which NumPy deprecates."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting the dtype on a NumPy array", DeprecationWarning)
        yield


def write_mrc(path, values=SCENES[0, 0, :, 0], is_stack=False):
    with despite_deprecation(), mrcfile.new(path, values, overwrite=True) as file:
        if is_stack:
            file.set_image_stack()
        file.voxel_size = 2.5, 5, 20


@pytest.mark.parametrize("kind", ["<u2", ">f4"])
def test_mrc_volumes_and_stacks(kind):
    write_mrc("a.mrc", values := SCENES[0, 0, :, 0].astype(kind))
    assert_holds(volume := read_picture("a.mrc"), values)
    assert volume.spacing == pytest.approx((2e-3, 5e-4, 2.5e-4))
    write_mrc("a.mrc", values, is_stack=True)
    assert_holds(read_both_ways("a.mrc", page=2), values[1])
    with pytest.raises(InputError, match="4 pages"):
        read_picture("a.mrc")


def test_an_mrc_header_from_before_the_standard():
    write_mrc("a.mrc", PLANE)
    with despite_deprecation(), mrcfile.open("a.mrc", "r+") as file:
        file.header.map, file.header.machst = b"", 0
    assert_holds(read_picture("a.mrc"), PLANE)


def test_the_error_for_a_short_mrc_has_only_the_files_faults():
    write_mrc("a.mrc")
    Path("a.mrc").write_bytes(Path("a.mrc").read_bytes()[:-100])
    with pytest.raises(InputError, match="cannot read") as caught:
        read_picture("a.mrc")
    assert "deprecated" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.czi", write_czi),
        ("a.lif", write_lif),
        ("a.mrc", write_mrc),
        ("a.dm3", lambda path: write_micrograph(path, PLANE, [1, 1], ["", ""])),
        ("a.nd2", lambda path: Path(path).write_text("no picture")),
    ],
)
def test_a_damaged_file_gets_an_error(name, write):
    write(name)
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"cannot read {name} as an image: ."):
        read_picture(name, series=2 if name in ("a.czi", "a.lif") else 1, time=1, page=1, channel=1)


@pytest.mark.parametrize(
    ("suffix", "library"),
    [("czi", "czifile"), ("nd2", "nd2"), ("lif", "liffile"), ("dm4", "ncempy.io"), ("mrc", "mrcfile")],
)
def test_without_the_extra_the_error_names_it(suffix, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    Path(f"a.{suffix}").touch()
    assert 'pip install ".[instruments]"' in saddlery(f"a.{suffix}").stderr


def fei_tag(rows):
    text = f"[Scan]\r\nPixelWidth=2e-009\r\nPixelHeight=2e-009\r\n[Image]\r\nResolutionX=110\r\nResolutionY={rows}\r\n"
    return 34682, "s", 0, text + "[PrivateFei]\r\nDatabarHeight=30\r\n"


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        ([fei_tag(90)], (0.002, 0.002)),
        ([(34118, "s", 0, "0\r\n0\r\n0\r\n1.1e-008\r\nAP_PIXEL_SIZE\r\nPixel Size = 11 nm\r\n")], (0.1024, 0.1024)),
        ([(34118, "s", 0, "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 7.5 nm\r\n")], (0.0075, 0.0075)),
        (
            [(65003, "s", 0, "nm"), (65004, "s", 0, b"\xb5m"), (65009, "d", 1, 3.0), (65010, "d", 1, 0.004)],
            (4e-3, 3e-3),
        ),
        ([(65003, "s", 0, "1/nm"), (65004, "s", 0, "1/nm"), (65009, "d", 1, 3.0), (65010, "d", 1, 3.0)], None),
        ([(51123, "s", 0, json.dumps({"PixelSizeUm": 0.65}))], (0.65, 0.65)),
        ([(51123, "s", 0, json.dumps({"PixelSizeUm": 0}))], None),
    ],
    ids=["fei", "zeiss", "zeiss by name", "micrograph", "diffraction", "micro-manager", "uncalibrated"],
)
def test_pixel_sizes_in_instruments_tiffs(tags, spacing):
    tifffile.imwrite("a.tif", disks(), resolution=(72, 72), extratags=tags, metadata=None)
    assert_holds(picture := read_both_ways("a.tif"), disks())
    assert picture.spacing == pytest.approx(spacing)


def with_data_bar(picture):
    """The bar has something in it that would pass for an object."""
    return np.vstack([picture, disks()[7:37]])


@pytest.mark.parametrize("options", ["", "--foreground full.png", "--foreground cropped.png", "--tile 900"])
def test_a_data_bar_is_left_out_and_outputs_fit_the_original(options):
    tifffile.imwrite("a.tif", original := with_data_bar(disks()), extratags=[fei_tag(90)])
    Image.fromarray(original).save("full.png")
    Image.fromarray(disks()).save("cropped.png")
    facts = run(f"a.tif {options}")
    np.testing.assert_allclose(places(facts), CENTRES, atol=1)
    if "labels" in facts:
        labels, coco = tifffile.imread(facts["labels"]), COCO(facts["coco"])
        assert (labels.shape, labels[90:].any()) == (original.shape, False)
        assert original[labels > 0].mean() > 240
        assert labels[tuple(np.transpose(CENTRES))].tolist() == [1, 2, 3, 4]
        assert coco.anns[4]["segmentation"]["counts"] == rle.encode(np.asfortranarray(labels == 4))["counts"].decode()


def test_outlines_drawn_with_the_data_bar_fit_the_picture():
    tifffile.imwrite("a.tif", original := with_data_bar(disks()), extratags=[fei_tag(90)])
    Image.fromarray(original).save("labels.png")
    np.testing.assert_array_equal(read_outlines("labels.png", read_picture("a.tif")), disks() > 0)


def test_regions_leave_out_a_data_bar():
    tifffile.imwrite("a.tif", with_data_bar(disks()), extratags=[fei_tag(90)])
    labels = tifffile.imread(json.loads(CliRunner().invoke(main, ["segment", "a.tif", "--json"]).stdout)["labels"])
    assert (labels.shape, labels[:90].all(), labels[90:].any()) == ((120, 110), True, False)

"""What a TIFF's writer says of its pixels: OME, ImageJ, Micro-Manager, LSM, FEI, Zeiss SEM or DigitalMicrograph."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import tifffile

from saddlery_problems.images import ome
from saddlery_problems.images.calibration import INCH, known, micrometres

_PRINT_SIZES = [INCH / dots for dots in (72, 96, 150, 300, 600)]
_COARSEST_BARE_SIZE = 10.0
"""Programs fill the resolution tags with a default for printing, so alone they count only if no printer is as fine."""
_ZEISS_COLUMNS = 1024
"""A Zeiss SEM states the size that a pixel would have in a picture of this width, whatever width it stores."""
_MICROGRAPH_TAGS = {"X": (65009, 65003), "Y": (65010, 65004), "Z": (65011, 65005)}
"""DigitalMicrograph keeps each axis's scale and unit in these private tags."""
_LSM_TWELVE_BITS = 2


class Metadata(NamedTuple):
    spacing: dict[str, float]
    channels: Sequence[str] = ()
    bits: int | None = None
    """How many bits of each sample the instrument fills."""
    bar: int = 0


def _unless_print(sizes: dict[str, float]) -> dict[str, float]:
    return {} if any(math.isclose(sizes["X"], size, rel_tol=1e-3) for size in _PRINT_SIZES) else known(sizes)


def _from_resolution(file: tifffile.TiffFile) -> dict[str, float]:
    """The resolution tags are in the unit that ImageJ's description names, or else in the tags' own."""
    page, imagej = file.pages.first, file.imagej_metadata or {}
    if "XResolution" not in page.tags or not all(page.resolution):
        return {}
    x, y = (1 / dots for dots in page.resolution)
    length = micrometres(1, unit := imagej.get("unit"))
    if length > 0 and not file.is_micromanager:  # Micro-Manager names micrometres there, but writes centimetres
        depth = micrometres(imagej.get("spacing", 1), imagej.get("zunit", unit))  # ImageJ leaves out a spacing of 1
        sizes = {"Z": depth, "Y": micrometres(y, imagej.get("yunit", unit)), "X": x * length}
        is_bare = length == INCH  # ImageJ carries a print resolution over as inches
    else:
        length, is_bare = {2: INCH, 3: 1e4, 4: 1e3, 5: 1.0}.get(page.resolutionunit, math.nan), True
        sizes = {"Y": y * length, "X": x * length}
    return {} if is_bare and not sizes["X"] < _COARSEST_BARE_SIZE else _unless_print(sizes)


def _from_ome(image: Element) -> Metadata:
    names = [channel.get("Name", "") for channel in image.findall("{*}Pixels/{*}Channel")]
    bits = image.findall("{*}Pixels")[0].get("SignificantBits", "")
    return Metadata(_unless_print(ome.spacing_of(image)), names, int(bits) if bits.isdecimal() else None)


def _from_micromanager(file: tifffile.TiffFile) -> Metadata:
    """Version 1.4 has the pixel size in its summary, and version 2 with each plane."""
    summary = (file.micromanager_metadata or {}).get("Summary", {})
    plane = file.pages.first.tags.valueof("MicroManagerMetadata") or {}
    side = micrometres(plane.get("PixelSizeUm", summary.get("PixelSize_um")), "um")
    sizes = known({"Z": micrometres(summary.get("z-step_um"), "um"), "Y": side, "X": side})
    return Metadata(sizes, summary.get("ChNames") or (), int(summary.get("BitDepth") or 0))


def _from_lsm(file: tifffile.TiffFile) -> Metadata:
    info = file.lsm_metadata or {}
    sizes = known({axis: micrometres(info.get(f"VoxelSize{axis}"), "m") for axis in "ZYX"})
    names = (info.get("ChannelColors") or {}).get("ColorNames", ())
    return Metadata(sizes, names, 12 if info.get("DataType") == _LSM_TWELVE_BITS else None)


def _from_fei(file: tifffile.TiffFile) -> Metadata:
    """The rows below those that were scanned are the data bar."""
    info, page = file.fei_metadata or {}, file.pages.first
    scan, image = info.get("Scan", {}), info.get("Image", {})
    sizes = {"Y": micrometres(scan.get("PixelHeight"), "m"), "X": micrometres(scan.get("PixelWidth"), "m")}
    rows = image.get("ResolutionY") or page.imagelength - info.get("PrivateFei", {}).get("DatabarHeight", 0)
    is_as_scanned = image.get("ResolutionX", page.imagewidth) == page.imagewidth and 0 < rows < page.imagelength
    return Metadata(known(sizes), bar=page.imagelength - rows if is_as_scanned else 0)


def _from_zeiss(file: tifffile.TiffFile) -> Metadata:
    """The fourth of the header's unnamed numbers is the pixel size. The named entries are rounded."""
    info, columns = file.sem_metadata or {}, file.pages.first.imagewidth
    if len(header := info.get("", ())) > 3:
        side = micrometres(header[3], "m") * _ZEISS_COLUMNS / columns
    else:
        side = micrometres(*(None, None, *info.get("ap_image_pixel_size", ()))[-2:])
    return Metadata(known({"Y": side, "X": side}))


def _from_micrograph(file: tifffile.TiffFile) -> Metadata:
    value = file.pages.first.tags.valueof
    return Metadata(known({axis: micrometres(*map(value, codes)) for axis, codes in _MICROGRAPH_TAGS.items()}))


def _accounts(file: tifffile.TiffFile, image: Element | None) -> Iterator[Metadata]:
    """What each of the file's writers says, with the most trusted first."""
    if image is not None:
        yield _from_ome(image)
    for is_theirs, read in [
        (file.is_micromanager, _from_micromanager),
        (file.is_lsm, _from_lsm),
        (file.is_fei, _from_fei),
        (file.is_sem, _from_zeiss),
    ]:
        if is_theirs:
            yield read(file)
    yield _from_micrograph(file)
    if image is None:
        yield Metadata(_from_resolution(file))


def metadata_of(file: tifffile.TiffFile, image: Element | None) -> Metadata:
    """Each fact is taken from the first writer that gives it. `image` is the series' element in the OME text."""
    spacings, names, bits, bars = zip(*_accounts(file, image), strict=True)
    spacing = {axis: size for sizes in reversed(spacings) for axis, size in sizes.items()}
    return Metadata(spacing, next(filter(any, names), ()), next(filter(None, bits), None), max(bars))

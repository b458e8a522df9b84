"""A TIFF or OME-Zarr file's pixel sizes in micrometres, and the names of its channels."""

import math
from typing import Any
from xml.etree import ElementTree

import tifffile

MICROMETRES = {"pm": 1e-6, "å": 1e-4, "angstrom": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6}
MICROMETRES |= dict.fromkeys(["um", "\u00b5m", "\u03bcm", r"\u00b5m", "micron", "microns", "micrometer"], 1.0)
MICROMETRES |= {"nanometer": 1e-3, "millimeter": 1e3, "centimeter": 1e4}
_INCH = 25_400.0
_PRINT_SIZES = [_INCH / dots for dots in (72, 96, 150, 300, 600)]
_COARSEST_BARE_SIZE = 10.0
"""Programs fill the resolution tags with a default for printing, so alone they count only if no printer is as fine."""


def _believable(sizes: dict[str, float]) -> dict[str, float]:
    is_print = any(math.isclose(sizes["X"], size, rel_tol=1e-3) for size in _PRINT_SIZES)
    return {} if is_print else {axis: size for axis, size in sizes.items() if 0 < size < math.inf}


def _length(size: Any, unit: Any) -> float:
    """NaN unless both are understood."""
    try:
        return float(size) * MICROMETRES[str(unit).lower()]
    except (KeyError, TypeError, ValueError):
        return math.nan


def _ome_calibration(file: tifffile.TiffFile, series: int) -> tuple[dict[str, float], list[str]]:
    pixels = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")[series]
    sizes = {
        axis: _length(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"
    }
    return _believable(sizes), [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]


def tag_spacing(file: tifffile.TiffFile) -> dict[str, float]:
    """From the resolution tags, in the unit that ImageJ's description or else the tags themselves name."""
    page, imagej = file.pages.first, file.imagej_metadata or {}
    if "XResolution" not in page.tags or not all(page.resolution):
        return {}
    x, y = (1 / dots for dots in page.resolution)
    if str(unit := imagej.get("unit")).lower() in MICROMETRES:
        depth = _length(imagej.get("spacing", 1), imagej.get("zunit", unit))  # ImageJ leaves out a spacing of 1
        return _believable({"Z": depth, "Y": _length(y, imagej.get("yunit", unit)), "X": _length(x, unit)})
    length = {2: _INCH, 3: 1e4, 4: 1e3, 5: 1.0}.get(page.resolutionunit, math.nan)
    return _believable({"Y": y * length, "X": x * length}) if x * length < _COARSEST_BARE_SIZE else {}


def series_calibration(file: tifffile.TiffFile, series: int) -> tuple[dict[str, float], list[str]]:
    return _ome_calibration(file, series) if file.series[series].kind == "ome" else (tag_spacing(file), [])


def ngff_spacing(pyramid: dict[str, Any]) -> dict[str, float]:
    """Of the finest level in an entry of OME-Zarr's `multiscales`, whose own scale applies to all levels."""
    steps = [
        step
        for part in (pyramid, *pyramid.get("datasets", [])[:1])
        for step in part.get("coordinateTransformations", ())
    ]
    scales = zip(*(step["scale"] for step in steps if "scale" in step), strict=False)
    axes = [axis for axis in pyramid["axes"] if isinstance(axis, dict)]
    sizes = {a["name"].upper(): _length(math.prod(s), a.get("unit")) for a, s in zip(axes, scales, strict=False)}
    return _believable({axis: sizes.get(axis, math.nan) for axis in "YX"})

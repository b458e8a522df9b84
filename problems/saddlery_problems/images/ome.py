"""OME-TIFF's XML: calibration, and which files make up a set."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import tifffile

from saddlery_problems.images.calibration import micrometres

COMPANION = ".companion.ome"


def images_of(text: str | None) -> list[ElementTree.Element]:
    """The Image elements. Text that is no XML has none, and tifffile then reads the file as a plain TIFF."""
    try:
        return ElementTree.fromstring(text or "").findall("{*}Image[{*}Pixels]")
    except ElementTree.ParseError:
        return []


def spacing_of(image: ElementTree.Element) -> dict[str, float]:
    pixels = image.findall("{*}Pixels")[0]
    return {a: micrometres(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "um")) for a in "ZYX"}


def _files_of(image: ElementTree.Element) -> list[str]:
    """The names of the files that hold its planes, starting with that of the first plane."""
    parts = image.findall("{*}Pixels/{*}TiffData")
    parts.sort(key=lambda part: [int(part.get(f"First{axis}", 0)) for axis in "TZC"])
    return [uuid.get("FileName", "") for part in parts for uuid in part.findall("{*}UUID")]


@cache
def _warn_once(path: Path, missing: Path) -> None:
    message = "%s is read alone, without its axes and pixel size, since %s is missing."
    logging.getLogger("saddlery").warning(message, path, missing.name)


def _metadata_file(file: tifffile.TiffFile, path: Path) -> Path | None:
    """The companion, or the other TIFF, that holds this file's XML."""
    if "BinaryOnly" not in (text := file.ome_metadata or ""):
        return None
    for pointer in ElementTree.fromstring(text).findall("{*}BinaryOnly"):
        if (other := path.with_name(PureWindowsPath(pointer.attrib["MetadataFile"]).name)).is_file():
            return other
        _warn_once(path, other)
    return None


def _open_root(path: Path) -> tifffile.TiffFile:
    if not path.name.lower().endswith((".ome", ".xml")):
        return tifffile.TiffFile(path)
    text = path.read_text("utf-8-sig")
    if not (names := [name for image in images_of(text) for name in _files_of(image)]):
        raise ValueError(f"{path.name} names no TIFF files")
    return tifffile.TiffFile(next((f for name in names if (f := path.parent / name).is_file()), names[0]), omexml=text)


@contextmanager
def opened_set(path: Path) -> Iterator[tifffile.TiffFile]:
    """A TIFF, with the XML that describes it even where that lies in another file. `path` may be the companion."""
    with _open_root(path) as file:
        if (other := _metadata_file(file, path)) is None:
            yield file
        else:
            with _open_root(other) as root:
                yield root


def series_files(path: Path) -> list[list[Path]]:
    """For each series that has planes in this file of a set, the files that are there, from its first plane on."""
    if ".ome." not in path.name.lower():
        return []
    with suppress(Exception), opened_set(path) as file:  # the reader will say what is wrong with the file
        series = (dict.fromkeys(names) for names in map(_files_of, images_of(file.ome_metadata)) if path.name in names)
        return [[member for name in names if (member := path.parent / name).is_file()] for names in series]
    return []

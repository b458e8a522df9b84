"""A tree of dictionaries, lists, numbers, text and arrays as one HDF5 file with checksums.

Each array is a plain dataset at its path in the tree. All else is JSON in the dataset `manifest`, which also lists
every array's type, shape and CRC-32. docs/checkpoints.md describes the layout.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote

import h5py
import numpy as np
from numpy.typing import NDArray

from saddlery import files
from saddlery.arrays import require_memory
from saddlery.errors import InputError, SaddleryError

_KINDS = "buifcS"


class Format(NamedTuple):
    name: str
    version: int


class _Refusal(Exception):
    pass


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (_Refusal, MemoryError):
        raise
    except BlockingIOError as error:
        raise _Refusal("is open for writing in another program; close it there") from error
    except Exception as error:  # HDF5 reports damage as any of several kinds of error
        raise _Refusal(f"is truncated, damaged or altered: {error}") from error


def _crc32(array: NDArray[Any]) -> int:
    return zlib.crc32(array.ravel().data)


class Stored:
    """An array that is still in its file."""

    def __init__(self, dataset: h5py.Dataset, crc32: int) -> None:
        self._dataset, self._crc32 = dataset, crc32

    def load(self) -> NDArray[Any]:
        require_memory(self._dataset.nbytes, f"the stored array {self._dataset.name}")
        with _refusing_damage():
            array: NDArray[Any] = self._dataset[...]
        if _crc32(array) != self._crc32:
            raise _Refusal(f"is damaged or was altered: {self._dataset.name} fails its checksum")
        return array


def map_arrays(change: Callable[[Any, str], Any], tree: Any, path: str = "") -> Any:
    """The tree in JSON's types, with `change(array, path)` in place of each array."""
    if isinstance(tree, np.ndarray | Stored):
        return change(tree, path)
    if isinstance(tree, Mapping) and all(isinstance(key, str) and key != "$dataset" for key in tree):
        return {key: map_arrays(change, value, f"{path}/{quote(key, safe='')}") for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [map_arrays(change, value, f"{path}/{place}") for place, value in enumerate(tree)]
    value = tree.item() if isinstance(tree, np.generic) else tree
    if value is None or isinstance(value, int | float | str):
        return value
    raise InputError(
        f"{path.rpartition('/')[2]!r} is a {type(tree).__name__}; only arrays, numbers and text can be saved"
    )


def loaded(tree: Any) -> Any:
    """The tree with its arrays in memory, each checked against its checksum."""
    return map_arrays(lambda stored, _: stored.load(), tree)


def listing(array: NDArray[Any], path: str) -> dict[str, Any]:
    """What the manifest says of an array."""
    if array.dtype.kind not in _KINDS:
        raise InputError(f"{path} cannot be saved: it holds {array.dtype.name}, not numbers")
    return {"dtype": array.dtype.str, "shape": list(array.shape), "crc32": _crc32(array)}


def write(file: IO[bytes], kind: Format, tree: Mapping[str, Any]) -> None:
    entries: dict[str, Any] = {}
    written: dict[str, NDArray[Any]] = {}
    paths_by_id: dict[int, str] = {}
    paths_by_crc: dict[int, str] = {}
    syncs: list[Future[None]] = []

    def put(given: NDArray[Any] | Stored, path: str) -> dict[str, str]:
        """An array that is in the file already becomes a hard link."""
        twin = paths_by_id.setdefault(id(given), path)
        array = given.load() if isinstance(given, Stored) else np.asarray(given, order="C")
        entries[path] = entry = entries.get(twin) or listing(array, path)
        if twin == path and array is given:
            alike, written[path] = paths_by_crc.setdefault(entry["crc32"], path), array
            if alike != path and entries[alike] == entry and np.array_equal(written[alike], array):
                twin = alike
        root[path] = array if twin == path else root[twin]
        if twin == path and array.nbytes > 2**22:  # let the disk work while the next array is checked and copied
            syncs.append(disk.submit(files.sync, file.fileno()))
        return {"$dataset": path}

    # From HDF5 1.8 on, the file's own structures have checksums. Fixed-length strings lie inside them.
    with ThreadPoolExecutor(1) as disk, h5py.File(file, "w", libver=("v108", "v108")) as root:
        manifest = json.dumps({**map_arrays(put, tree), "datasets": entries}).encode()
        root["manifest"] = np.bytes_(manifest)
        root.attrs.update(format=np.bytes_(kind.name), version=kind.version, manifest_crc32=zlib.crc32(manifest))
    for sync in syncs:
        sync.result()


def _check_header(root: h5py.File, kind: Format) -> None:
    name = np.asarray(root.attrs.get("format", ""), str).item()
    if name != kind.name:
        raise _Refusal(f"is {f'a {name}' if name.startswith('saddlery ') else 'an HDF5 file'}, not a {kind.name}")
    if (version := int(root.attrs["version"])) > kind.version:
        raise _Refusal(f"has format version {version}, and this Saddlery reads up to {kind.version}; upgrade it")
    if version < 1:
        raise _Refusal(f"was altered: there is no format version {version}")


def _datasets(root: h5py.File, file_size: int) -> dict[str, h5py.Dataset]:
    """All datasets by path, once it is certain that reading them stays inside this file."""
    links: dict[str, Any] = {}
    root.visititems_links(links.__setitem__)
    for name, link in links.items():
        if not isinstance(link, h5py.HardLink):
            raise _Refusal(f"points at other files or places: /{name} is a link")
    datasets = {f"/{name}": item for name in links if isinstance(item := root[name], h5py.Dataset)}
    for path, dataset in datasets.items():
        if dataset.external or dataset.is_virtual:
            raise _Refusal(f"points at other files: {path} keeps its data elsewhere")
        if (size := dataset.dtype.itemsize * np.prod(dataset.shape, dtype=float)) > file_size:
            raise _Refusal(f"declares an absurd size: {path} would take {size:.3g} bytes of a file of {file_size:,}")
        if dataset.chunks or dataset.dtype.kind not in _KINDS:
            raise _Refusal(f"was altered: {path} is not a plain array")
    return datasets


def _tree(root: h5py.File, datasets: dict[str, h5py.Dataset]) -> dict[str, Any]:
    if "/manifest" not in datasets:
        raise _Refusal("was altered: /manifest is missing")
    manifest = Stored(datasets.pop("/manifest"), root.attrs["manifest_crc32"]).load().item()
    entries = json.loads(manifest)["datasets"]
    found = {path: (dataset.dtype.str, list(dataset.shape)) for path, dataset in datasets.items()}
    listed = {path: (entry["dtype"], entry["shape"]) for path, entry in entries.items()}
    if differing := [path for path in found.keys() | listed.keys() if found.get(path) != listed.get(path)]:
        raise _Refusal(f"was altered: {min(differing)} is not as the manifest lists it")

    def resolved(item: dict[str, Any]) -> Any:
        path = item.get("$dataset")
        return item if path is None else Stored(datasets[path], entries[path]["crc32"])

    tree: dict[str, Any] = json.loads(manifest, object_hook=resolved)
    return tree


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}")


@contextmanager
def opened(path: Path, kind: Format) -> Iterator[dict[str, Any]]:
    """The tree, with `Stored` in place of arrays. A tree that lacks what the caller looks for is refused too."""
    require_file(path)
    try:
        with path.open("rb") as file:
            if file.read(8) != b"\x89HDF\r\n\x1a\n":
                raise _Refusal(f"is not a {kind.name}: it is not an HDF5 file")
        with ExitStack() as stack:
            with _refusing_damage():
                # By its path: HDF5 would call into a file object after Python has ended, if an error still held it.
                root = stack.enter_context(h5py.File(path))
                _check_header(root, kind)
                tree = _tree(root, _datasets(root, root.id.get_filesize()))
            yield tree
    except _Refusal as refusal:
        raise InputError(f"{path} {refusal}") from None
    except SaddleryError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not a valid {kind.name}: {error!r}") from error

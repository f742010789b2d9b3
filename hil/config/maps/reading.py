"""Reads a map of any format. A file's first bytes decide the format, and its suffix only where they say nothing."""

import functools
from pathlib import Path

from hil.config.document import Document
from hil.config.maps import Map, rmf, ros, saved
from hil.config.maps.options import Layers, MapOptions, Unit
from hil.core.errors import InputError
from hil.core.extras import require_extra
from hil.core.file_formats import BYTES_EXAMINED, DXF, IFC, STEP, format_of

LARGEST_FILE = {IFC: 200_000_000, DXF: 100_000_000, saved.FORMAT: 100_000_000}  # bytes

_BY_SUFFIX = {".ifc": IFC, ".dxf": DXF}


def read_map(path: Path, options: MapOptions) -> Map:
    if path.suffix.lower() in ros.IMAGE_SUFFIXES:
        raise InputError(f"{path} names an image. Give the map's YAML file, which has its scale and origin.")
    found = _format(path)
    if found != DXF and (options.unit or options.layers != Layers()):
        raise InputError(f"`unit` and `layers` are for a DXF drawing, and {path} is not one.")
    if found not in LARGEST_FILE:
        return _read_yaml(Document(path), options.trust_free_thresh)
    status = path.stat()
    if status.st_size > LARGEST_FILE[found]:
        limit = f"the limit of {LARGEST_FILE[found] // 1_000_000} MB for {found}"
        raise InputError(f"{path} is over {limit}. Export only the part of the building that you need.")
    version = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    try:
        return _read_large(path, found, options.unit, options.layers, version)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _format(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            beginning = file.read(BYTES_EXAMINED)
            # A formatter of JSON may have sorted the keys, so the mark need not come first.
            if b"{" in beginning[:16] and saved.MARK in beginning + file.read(LARGEST_FILE[saved.FORMAT]):
                return saved.FORMAT
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    found = format_of(beginning)
    return IFC if found == STEP else found or _BY_SUFFIX.get(path.suffix.lower())


@functools.lru_cache(maxsize=8)
def _read_large(path: Path, found: str, unit: Unit | None, layers: Layers, version: object) -> Map:
    """A sweep resolves its scenario for each run, and meshing takes seconds. `version` changes with the file."""
    if found == saved.FORMAT:
        return saved.read(path)
    require_extra("plans", "ifcopenshell" if found == IFC else "ezdxf", f"reading {found}")
    if found == IFC:
        from hil.config.maps.ifc import read_model

        return read_model(path)
    from hil.config.maps.dxf import read_drawing

    return read_drawing(path, unit, layers)


def _read_yaml(document: Document, trust_free_thresh: bool) -> Map:
    if "levels" in document.data:
        return rmf.read_building(document)
    if "image" in document.data or "resolution" in document.data:
        return ros.read_map(document, trust_free_thresh)
    raise document.error("this is neither a ROS map, which has `image`, nor an Open-RMF building, which has `levels`.")

"""Reads ROS map_server maps: a YAML file and an occupancy image. The rules are those of nav2's map_io."""

import math
import warnings
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from PIL import Image
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from hil.config.document import Document
from hil.config.maps import Map
from hil.config.maps.outlines import trace
from hil.core.arrays import Flags
from hil.core.errors import InputError
from hil.core.file_formats import format_of
from hil.core.settings import Coordinate, Fraction, LocalFile, Number, Settings
from hil.core.wording import counted
from hil.core.world import WALL_HEIGHT, World
from hil.ros.bag_formats import beginning_of

MOST_PIXELS = 64_000_000
IMAGE_SUFFIXES = (".pgm", ".png", ".bmp", ".jpg", ".jpeg", ".gif", ".tif", ".tiff")

_FORMATS = ["PPM", "PNG", "BMP", "JPEG", "GIF", "TIFF"]
_UNKNOWN = 205  # the grey that map savers write for unknown space in a trinary map
_JPEG_NOISE = 10  # grey levels by which compression changes an even area
_MARGIN = 0.5  # metres between the walls and the bounds
_TRUST = f"If grey {_UNKNOWN} is free space, set `world.trust_free_thresh: true`"


def _lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


class RosMap(Settings):
    model_config = ConfigDict(extra="ignore")

    image: LocalFile
    resolution: Annotated[Number, Field(ge=0.001, le=10)]
    origin: tuple[Coordinate, Coordinate, Number]
    negate: bool = False
    occupied_thresh: Fraction
    free_thresh: Fraction
    mode: Annotated[Literal["trinary", "scale", "raw"], BeforeValidator(_lower_case)] = "trinary"

    @model_validator(mode="after")
    def _thresholds_are_in_order(self) -> Self:
        if self.free_thresh >= self.occupied_thresh:
            raise ValueError("`free_thresh` must be less than `occupied_thresh`.")
        return self


def read_map(document: Document, trust_free_thresh: bool) -> Map:
    file = document.parse(RosMap, document.data)
    with document.at("image"):
        free, doubtful = classify_cells(file)
        edges = trace(free | doubtful if trust_free_thresh else free)
        if not len(edges):
            remedy = _TRUST if doubtful.any() else "Check `negate`, `mode` and `free_thresh`"
            raise InputError(f"the image has no free space. {remedy}.")
    notes = []
    if doubtful.any() and not trust_free_thresh:
        pixels = counted(int(doubtful.sum()), "pixel has", "pixels have")
        notes.append(
            f"{document.path.name}: {pixels} the grey of unknown space, which is blocked although "
            f"`free_thresh` makes it free. {_TRUST}"
        )
    x, y, yaw = file.origin
    cos, sin = math.cos(yaw), math.sin(yaw)
    ends = edges.reshape(-1, 2) * file.resolution @ np.array([[cos, sin], [-sin, cos]]) + [x, y]
    left, bottom = (ends.min(axis=0) - _MARGIN).tolist()
    right, top = (ends.max(axis=0) + _MARGIN).tolist()
    walls = np.column_stack([ends.reshape(-1, 4), np.tile([0.0, WALL_HEIGHT], (len(edges), 1))])
    world = World(((left, bottom), (right, top)), walls, outlines=walls[:, :5].copy())
    return Map(world, notes=notes, description="a ROS map")


def classify_cells(file: RosMap) -> tuple[Flags, Flags]:
    """Returns the free cells, and the cells that have the grey of unknown space but are free by `free_thresh`.

    Each is [rows, columns], with row 0 at the bottom. Occupied and unknown cells both count as not free.
    """
    pixels, is_jpeg = _read_pixels(Path(file.image))
    grey = pixels[::-1, :, 0]
    levels = np.arange(256)
    if file.mode == "raw":
        return (levels / 100 <= file.free_thresh)[grey], np.zeros(grey.shape, np.bool_)
    lightness = 255 - levels if file.negate else levels
    is_free = (255 - lightness) / 255 <= file.free_thresh
    is_unknown = (file.mode == "trinary") & (np.abs(lightness - _UNKNOWN) <= (_JPEG_NOISE if is_jpeg else 0))
    is_opaque = pixels[::-1, :, 1] == 255
    return (is_free & ~is_unknown)[grey] & is_opaque, (is_free & is_unknown)[grey] & is_opaque


def _read_pixels(path: Path) -> tuple[np.ndarray, bool]:
    """Returns grey and opacity [rows, columns, 2], and whether the image is a JPEG. Colours become Rec. 601 luma."""
    too_large = f"{path} is over the limit of {MOST_PIXELS:,} pixels. Crop it, or use a coarser resolution."
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise InputError(too_large)
            if image.mode[0] == "I":  # Pillow would clip 16-bit greys where they need scaling, and drop their tRNS.
                greys = np.asarray(image)
                opacity = np.where(greys == image.info.get("transparency"), 0, 255)
                return np.dstack([greys >> 8, opacity]).astype(np.uint8), False
            return np.asarray(image.convert("RGBA").convert("LA")), image.format == "JPEG"
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole PGM, PNG, BMP, JPEG, GIF or TIFF image"
        if found := format_of(beginning_of(path)):
            cause += f". It begins as {found}"
        raise InputError(f"cannot read {path}: {cause}.") from None

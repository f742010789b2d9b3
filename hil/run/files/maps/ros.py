"""The maps of ROS's map_server: a YAML file, and an image of the occupancy. The rules are those of nav2's map_io."""

import math
import warnings
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from PIL import Image
from pydantic import ConfigDict, Field, model_validator

from hil.core.arrays import Flags
from hil.core.errors import InputError
from hil.core.scenario import WALL_HEIGHT, World
from hil.core.settings import Coordinate, Fraction, LocalFile, Number, Settings
from hil.run.files.document import Document
from hil.run.files.maps.outlines import trace

MOST_PIXELS = 64_000_000


class RosMap(Settings):
    model_config = ConfigDict(extra="ignore")

    image: LocalFile
    resolution: Annotated[Number, Field(ge=0.001, le=10)]
    origin: tuple[Coordinate, Coordinate, Number]
    negate: bool = False
    occupied_thresh: Fraction
    free_thresh: Fraction
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @model_validator(mode="after")
    def _thresholds_are_in_order(self) -> Self:
        if self.free_thresh >= self.occupied_thresh:
            raise ValueError("`free_thresh` must be less than `occupied_thresh`.")
        return self


def read_map(document: Document) -> World:
    file = document.parse(RosMap, document.data)
    with document.at("image"):
        edges = trace(free_cells(file))
        if not len(edges):
            raise InputError("the image has no free space. Check `negate`, `mode` and `free_thresh`.")
    x, y, yaw = file.origin
    cos, sin = math.cos(yaw), math.sin(yaw)
    ends = edges.reshape(-1, 2) * file.resolution @ np.array([[cos, sin], [-sin, cos]]) + [x, y]
    (left, bottom), (right, top) = (ends.min(axis=0) - 0.5).tolist(), (ends.max(axis=0) + 0.5).tolist()
    walls = np.column_stack([ends.reshape(-1, 4), np.tile([0.0, WALL_HEIGHT], (len(edges), 1))])
    return World(((left, bottom), (right, top)), walls, outlines=walls[:, :5].copy())


def free_cells(file: RosMap) -> Flags:
    """[rows, columns], with row 0 at the bottom. Occupied and unknown cells are alike: neither is free."""
    pixels = _read_pixels(Path(file.image))
    grey = np.arange(3 * 255 + 1) / 3  # for each sum of red, green and blue
    if file.mode == "raw":
        is_free = grey.round() / 100 <= file.free_thresh
    else:
        is_free = (grey / 255 if file.negate else 1 - grey / 255) <= file.free_thresh
    free: Flags = is_free[pixels[..., :3].sum(axis=2, dtype=np.uint16)]
    if file.mode != "raw":
        free &= pixels[..., 3] == 255
    return free[::-1]


def _read_pixels(path: Path) -> np.ndarray:
    """[rows, columns, 4]: red, green, blue and opacity."""
    too_large = f"{path} is over the limit of {MOST_PIXELS:,} pixels. Crop it, or use a coarser resolution."
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["PPM", "PNG", "BMP"]) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise InputError(too_large)
            # Pillow would clip 16-bit greys where they need scaling.
            narrow = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if image.mode[0] == "I" else image
            return np.asarray(narrow.convert("RGBA"))
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or f"it is not a whole PGM, PNG or BMP image ({error})"
        raise InputError(f"cannot read {path}: {cause}.") from None

"""A camera's reading as a mind gets it, with arrays, and as it is published, with PNG files in base64.

Depth follows REP 118: it is measured along the optical axis. A mind's array holds metres, and infinity for no return.
The PNG holds millimetres, and 0 for no return.
"""

import base64
import io
import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hil.core.messages import to_json

Pixels = NDArray[np.uint16]  # [height, width]
Depths = NDArray[np.float32]  # [height, width]

LONGEST_SIDE = 2048  # pixels
PNG_KEYS = {"depth": "depth_png", "labels": "labels_png"}
ENCODINGS = {"depth": "16UC1", "labels": "mono16"}  # as ROS and Foxglove name them

_MOST_MILLIMETRES = 65_535


def encode_images(reading: dict[str, Any]) -> bytes:
    """The JSON to publish. A reading that is too large for a message is published with fewer pixels."""
    stride = 1
    while True:
        body = _subsampled(reading, stride)
        body["depth_png"] = _to_png(_to_millimetres(body.pop("depth")))
        body["labels_png"] = _to_png(body.pop("labels"))
        try:
            return to_json(body)
        except ValueError:
            if stride > LONGEST_SIDE:  # One pixel is left, so the size is not the cause.
                raise
            stride *= 2


def decode_images(body: dict[str, Any]) -> dict[str, Any]:
    """The body of a camera's message, with the arrays `depth` and `labels` as a mind gets them."""
    if not isinstance(body, dict) or not body.keys() >= {*PNG_KEYS.values()}:
        raise ValueError("this is not the body of a camera's message, which has `depth_png` and `labels_png`")
    millimetres = decode_png(body["depth_png"])
    labels = decode_png(body["labels_png"])
    depth = np.where(millimetres > 0, millimetres / np.float32(1000), np.inf)
    return without_images(body) | {"depth": depth, "labels": labels}


def without_images(body: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in body.items() if key not in PNG_KEYS.values()}


def optical_rotation(angle: float) -> dict[str, float]:
    """The quaternion of a level camera that looks along `angle`. Its frame has x to the right, y down and z ahead."""
    cos, sin = math.cos(angle / 2), math.sin(angle / 2)
    # This is the turn by `angle` about z, times the quaternion (-1, 1, -1, 1) / 2 of a camera that looks along x.
    return {"x": -(cos + sin) / 2, "y": (cos - sin) / 2, "z": (sin - cos) / 2, "w": (cos + sin) / 2}


def decode_png(text: str) -> Pixels:
    """One of a message's images."""
    return from_png(base64.b64decode(text))


def from_png(data: bytes) -> Pixels:
    """Raises ValueError for anything but a 16-bit grey PNG of a size that a camera can have."""
    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            if image.mode != "I;16" or max(image.size) > LONGEST_SIDE:
                raise ValueError(f"a camera's image has 16-bit grey pixels, and at most {LONGEST_SIDE} along a side")
            return np.array(image, np.uint16)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("a camera's image is not a whole PNG file") from error


def _to_png(pixels: Pixels) -> str:
    file = io.BytesIO()
    # After PNG's filters these images are mostly runs of one byte, and looking only for runs is the fastest strategy.
    Image.fromarray(pixels).save(file, "PNG", compress_type=zlib.Z_RLE)
    return base64.b64encode(file.getvalue()).decode()


def _to_millimetres(depth: Depths) -> Pixels:
    millimetres = np.rint(depth * 1000)
    millimetres[(millimetres < 0) | (millimetres > _MOST_MILLIMETRES)] = 0
    return millimetres.astype(np.uint16)


def _subsampled(reading: dict[str, Any], stride: int) -> dict[str, Any]:
    """Keep each `stride`-th row and column. The intrinsics are those of the pixels that remain."""
    if stride == 1:
        return reading | {"stride": 1}
    labels = reading["labels"][::stride, ::stride]
    remaining = set(np.unique(labels).tolist())
    return {
        **reading,
        **{key: reading[key] / stride for key in ("fx", "fy", "cx", "cy")},
        "width": labels.shape[1],
        "height": labels.shape[0],
        "legend": [each for each in reading["legend"] if each["label"] in remaining],
        "depth": reading["depth"][::stride, ::stride],
        "labels": labels,
        "stride": stride,
    }

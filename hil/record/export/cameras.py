"""Finds cameras' images among service messages."""

import base64
from typing import NamedTuple

import pydantic

from hil.core.images import PNG_KEYS, Pixels, from_png
from hil.core.messages import Message


class Calibration(pydantic.BaseModel):
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    origin: tuple[float, float]
    origin_z: float
    angle: float


class CameraImages(NamedTuple):
    message: Message
    calibration: Calibration
    files: dict[str, bytes]
    """The PNG files `depth` and `labels`."""
    pixels: dict[str, Pixels]
    """The same, decoded."""


def camera_images(message: Message) -> CameraImages | None:
    """None for any other message."""
    if b'"depth_png"' not in message.json:
        return None
    body = message.body
    try:
        calibration = Calibration.model_validate(body)
        files = {name: base64.b64decode(body[key]) for name, key in PNG_KEYS.items()}
        pixels = {name: from_png(data) for name, data in files.items()}
    except (ValueError, TypeError, KeyError):  # A mind's own message may use these keys for something else.
        return None
    if any(image.shape != (calibration.height, calibration.width) for image in pixels.values()):
        return None
    return CameraImages(message, calibration, files, pixels)

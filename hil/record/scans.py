"""Finds lidar scans among service messages."""

import numpy as np

from hil.core.arrays import Floats
from hil.core.messages import Message


def scan_points(message: Message) -> Floats | None:
    """[k, 2]: the points that a real or simulated lidar hit, in its agent's coordinates. None for other messages."""
    if b'"ranges"' not in message.json:
        return None
    try:
        match message.body:
            case {"angles": list(angles), "ranges": list(ranges)}:
                beams = np.array([angles, ranges], float)
            case {"angle_min": first, "angle_increment": increment, "range_max": reach, "ranges": list(ranges)}:
                beams = np.array([first + increment * np.arange(len(ranges)), ranges], float)
                beams = beams[:, beams[1] < reach]
            case _:
                return None
    except (ValueError, TypeError):  # A mind's own message may use these keys for something else.
        return None
    return np.column_stack([beams[1] * np.cos(beams[0]), beams[1] * np.sin(beams[0])]) if beams.ndim == 2 else None

"""Scales and aligns the levels of an Open-RMF building, by the rules of rmf_building_map_tools.

Points are complex numbers here, so that one multiplication both scales and rotates them.
"""

import cmath
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from hil.config.maps.rmf_file import Building, Level
from hil.core.errors import SettingError, suggest
from hil.core.world import Point

_LARGEST_MISFIT = 1.0  # metres between a fiducial and its partner, once the levels are aligned


@dataclass(frozen=True)
class Transform:
    """Converts a point of a level's drawing to metres."""

    factor: complex
    shift: complex = 0j
    y_sign: int = -1
    """An image's y points down."""

    def __call__(self, x: float, y: float) -> Point:
        point = self.factor * complex(x, self.y_sign * y) + self.shift
        return point.real, point.imag


def align_levels(building: Building, notes: list[str]) -> dict[str, Transform]:
    """The transform of each level. What had to be assumed is added to `notes`."""
    reference_name = building.reference_name
    reference = building.levels.get(reference_name)
    if reference is None:
        hint = suggest(reference_name, building.levels)
        raise SettingError(f"there is no level '{reference_name}'. {hint}", "reference_level_name")
    if building.coordinate_system == "cartesian_meters":
        return dict.fromkeys(building.levels, Transform(1, y_sign=1))
    scale = _measured_scale(reference)
    if scale is None:
        raise SettingError("nothing gives the drawing's scale. Add a measurement.", "levels", reference_name)
    transforms = {}
    for name, level in building.levels.items():
        if level is reference:
            transforms[name] = Transform(scale)
        elif level.fiducials:
            transforms[name] = _fit_fiducials(building, name, scale)
        else:
            own_scale = _measured_scale(level)
            transforms[name] = Transform(own_scale or scale)
            shared = "top left corner" if own_scale else "top left corner and scale"
            notes.append(
                f"the level '{name}' has no fiducials, so its drawing is assumed to have the same {shared} "
                f"as the drawing of '{reference_name}'"
            )
    return transforms


def _measured_scale(level: Level) -> float | None:
    """Metres per pixel."""
    pixels = [vertex[:2] for vertex in level.vertices]
    scales = [keys.distance[1] / math.dist(pixels[a], pixels[b]) for a, b, keys in level.measurements]
    return sum(scales) / len(scales) if scales else None


def _fit_fiducials(building: Building, name: str, reference_scale: float) -> Transform:
    """The scale and the angle are means over the lines between every two fiducials, as in RMF's transform.py."""
    reference_name = building.reference_name
    own = _distinct_fiducials(building.levels[name])
    anchors = _distinct_fiducials(building.levels[reference_name])
    shared = [label for label in own if label in anchors]
    path = ("levels", name, "fiducials")
    if len(shared) < 2:
        raise SettingError(
            f"aligning this level takes two fiducials that each have a name of their own, and the same name on "
            f"'{reference_name}'. It has {len(shared)}. Name them on both levels.",
            *path,
        )
    drawn = np.array([own[label] for label in shared])
    true = np.array([anchors[label] for label in shared]) * reference_scale
    first, second = np.triu_indices(len(shared), 1)
    drawn_lines = drawn[second] - drawn[first]
    true_lines = true[second] - true[first]
    if not (drawn_lines.all() and true_lines.all()):
        raise SettingError(f"two fiducials lie on one point, here or on '{reference_name}'. Move one.", *path)
    ratios = drawn_lines / true_lines
    factor = cmath.rect(1 / np.abs(ratios).mean(), -cmath.phase((ratios / np.abs(ratios)).sum()))
    shift = complex((true - factor * drawn).mean())
    misfits = np.abs(factor * drawn + shift - true)
    if misfits.max() > _LARGEST_MISFIT:
        raise SettingError(
            f"once aligned, the fiducial '{shared[misfits.argmax()]}' lies {misfits.max():.1f} m from its partner on "
            f"'{reference_name}'. Check that each name marks the same spot on both levels.",
            *path,
        )
    return Transform(factor, shift)


def _distinct_fiducials(level: Level) -> dict[str | None, complex]:
    """The fiducials whose name is unique on this level. The others cannot be paired with those of another level."""
    counts = Counter(name for _, _, name in level.fiducials)
    return {name: complex(x, -y) for x, y, name in level.fiducials if counts[name] == 1}

"""What a drawing shows, with its blocks expanded: strokes and texts in metres, each on a layer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from ezdxf.lldxf.encoding import decode_dxf_unicode
from ezdxf.math import Matrix44
from ezdxf.path import make_path

from hil.core.arrays import Floats
from hil.core.errors import InputError

MOST_ENTITIES = 500_000  # with blocks expanded
DEEPEST = 32  # blocks within blocks

_SAG = 0.005  # metres between a curve and the lines that stand for it
_CURVES = {"LINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "LWPOLYLINE", "POLYLINE", "SOLID", "TRACE", "3DFACE", "HATCH"}
_TEXTS = {"TEXT", "MTEXT", "ATTRIB"}
_NO_SHAPE = {"POINT", "DIMENSION", "LEADER", "MULTILEADER", "WIPEOUT", "XLINE", "RAY", "IMAGE"}


@dataclass(frozen=True)
class Placed:
    entity: Any
    layer: str
    """In a block, layer 0 stands for the layer on which the block is inserted."""
    matrix: Matrix44
    """From the entity's block to the drawing."""

    @property
    def is_text(self) -> bool:
        return self.entity.dxftype() in _TEXTS

    @property
    def is_curve(self) -> bool:
        kind = self.entity.dxftype()
        is_a_mesh = kind == "POLYLINE" and (self.entity.is_polygon_mesh or self.entity.is_poly_face_mesh)
        return kind in _CURVES and not is_a_mesh

    @property
    def is_unreadable(self) -> bool:
        return not (self.is_text or self.is_curve or self.entity.dxftype() in _NO_SHAPE)


@dataclass(frozen=True, eq=False)
class Stroke:
    points: Floats
    """[n, 2]"""
    width: float = 0.0
    centre: Floats | None = None
    """Set for an arc."""

    @property
    def line(self) -> shapely.LineString:
        return shapely.LineString(self.points)

    def faces(self) -> list["Stroke"]:
        """The stroke itself or, if it has a width, its outline."""
        if not self.width:
            return [self]
        area = self.line.buffer(self.width / 2, cap_style="flat", join_style="mitre")
        return [Stroke(shapely.get_coordinates(ring)) for ring in shapely.get_rings(shapely.get_parts(area))]

    def moved(self, offset: Floats) -> "Stroke":
        return replace(self, points=self.points + offset, centre=None if self.centre is None else self.centre + offset)


def expand(document: Any) -> list[Placed]:
    """The entities of the model space. Sheets, in the paper space, hold only views of it and their frames."""
    if _count(document.modelspace(), {}, 0) > MOST_ENTITIES:
        raise InputError(f"with its blocks expanded, it is over the limit of {MOST_ENTITIES:,} entities.")
    return list(_expand(document.modelspace(), "0", Matrix44()))


def _count(entities: Iterable[Any], known: dict[str, int], depth: int) -> int:
    if depth > DEEPEST:
        raise InputError(f"a block holds itself, or blocks are nested more than {DEEPEST} deep.")
    total = 0
    for entity in entities:
        if entity.dxftype() != "INSERT":
            total += 1
            continue
        if entity.dxf.name not in known:
            known[entity.dxf.name] = _count(entity.block() or (), known, depth + 1)
        total += entity.mcount * (1 + known[entity.dxf.name])
    return total


def _expand(entities: Iterable[Any], inherited: str, matrix: Matrix44) -> Iterator[Placed]:
    for entity in entities:
        if not entity.dxf.is_supported("layer") or entity.dxf.get("invisible") or entity.dxftype() == "ATTDEF":
            continue
        layer = inherited if entity.dxf.layer == "0" else entity.dxf.layer
        if entity.dxftype() == "INSERT":
            for copy in entity.multi_insert() if entity.mcount > 1 else [entity]:
                yield from _expand((each for each in copy.attribs if not each.is_invisible), layer, matrix)
                yield from _expand(copy.block() or (), layer, copy.matrix44() @ matrix)
        elif entity.dxftype() == "MLINE":
            yield from _expand(entity.virtual_entities(), layer, matrix)
        else:
            yield Placed(entity, layer, matrix)


def strokes_of(placed: Placed, unit: float) -> list[Stroke]:
    """A polyline without width gives a stroke for each side, because one of its sides may be the swing of a door."""
    entity = placed.entity
    kind = entity.dxftype()
    matrix = placed.matrix @ Matrix44.scale(unit)
    width = _width(entity) * math.sqrt(matrix.ux.magnitude * matrix.uy.magnitude)
    if kind in ("LWPOLYLINE", "POLYLINE") and not width:
        return [each for side in entity.virtual_entities() for each in strokes_of(replace(placed, entity=side), unit)]
    centre = None
    if kind in ("ARC", "ELLIPSE"):
        local = entity.ocs().to_wcs(entity.dxf.center) if kind == "ARC" else entity.dxf.center
        centre = np.array(matrix.transform(local).vec2)
    strokes = []
    for path in make_path(entity).transform(matrix).sub_paths():
        points = np.array([(point.x, point.y) for point in path.flattening(_SAG, segments=2)]).reshape(-1, 2)
        if len(points) > 1 and np.ptp(points, axis=0).any():
            strokes.append(Stroke(points, width, centre))
    return strokes


def text_of(placed: Placed, unit: float) -> tuple[str, Floats]:
    """The first line, as a room's area often follows its name, and the point at which it is set."""
    entity = placed.entity
    if entity.dxftype() == "MTEXT":
        point = entity.dxf.insert
    else:
        _, first, second = entity.get_placement()
        point = entity.ocs().to_wcs(first if second is None else first.lerp(second))
    lines = decode_dxf_unicode(entity.plain_text()).strip().splitlines()
    return lines[0] if lines else "", np.array(placed.matrix.transform(point).vec2) * unit


def _width(entity: Any) -> float:
    if entity.dxftype() == "LWPOLYLINE":
        return float(max([entity.dxf.const_width, *(width for pair in entity.get_points("se") for width in pair)]))
    if entity.dxftype() == "POLYLINE":
        return float(max([entity.dxf.default_start_width, *(each.dxf.start_width for each in entity.vertices)]))
    return 0.0

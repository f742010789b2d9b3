"""Reads a DXF drawing as one floor. It needs the extra `plans`."""

import io
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from ezdxf.filemanagement import dxf_stream_info, read, readfile
from ezdxf.lldxf.const import DXFError
from ezdxf.lldxf.validator import is_binary_dxf_file, is_dxf_stream
from shapely.geometry.base import BaseGeometry

from hil.config.maps import Map
from hil.config.maps.doorways import Door
from hil.config.maps.dxf.doors import find_doors, split_off_doors
from hil.config.maps.dxf.entities import Placed, Stroke, expand, strokes_of, text_of
from hil.config.maps.dxf.layers import door_layers, named_layers, place_layers, wall_layers
from hil.config.maps.floor_plans import MOST_SEGMENTS, FloorPlan, Room, assemble, origin_for, refuse_if_too_large
from hil.config.maps.names import usable
from hil.config.maps.options import METRES, Layers, Unit
from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.wording import listed, quoted
from hil.core.world import GROUND

_SMALLEST_BUILDING = 1.0  # metres
_ROUND_A_NAME = 1.5  # metres from a room's name within which its place lies
_JAMB = 0.002  # metres
_GIVE_THE_UNIT = f"Give the unit with `world.unit`, or `hil map --unit`: {', '.join(METRES)}."
# By the code in $INSUNITS.
_UNITS = {1: ("in", 0.0254), 2: ("ft", 0.3048), 4: ("mm", 0.001), 5: ("cm", 0.01), 6: ("m", 1.0)}
_UNITS |= {10: ("yd", 0.9144), 14: ("dm", 0.1), 21: ("US survey feet", 1200 / 3937)}


def read_drawing(path: Path, unit: Unit | None, layers: Layers) -> Map:
    notes: list[str] = []
    document = _open(path)
    drawn = expand(document)
    if not drawn:
        raise InputError("the drawing's model space is empty.")
    of_walls, of_doors, of_places = _choose_layers(document, drawn, layers)
    unit_name, metres = (unit, METRES[unit]) if unit else _stated_unit(path, document)
    walls = _strokes(drawn, of_walls, metres)
    if not walls:
        raise InputError(f"no lines are drawn on {quoted(of_walls)}, so the drawing has no walls.")
    points = np.vstack([stroke.points for stroke in walls])
    _check_size(points, unit_name)
    origin = origin_for(points, notes)
    walls, symbols = split_off_doors([stroke.moved(-origin) for stroke in walls])
    walls = [face for stroke in walls for face in stroke.faces()]
    symbols += [stroke.moved(-origin) for stroke in _strokes(drawn, of_doors, metres)]
    doors = find_doors(symbols, walls, notes)
    if symbols and not doors:
        notes.append(f"no door was found among the door symbols. Check that the drawing's unit is {unit_name}")
    obstacles = _obstacles(walls, doors)
    texts = [text_of(each, metres) for each in drawn if each.is_text and each.layer in of_places]
    rooms = _rooms([(usable(text), point - origin) for text, point in texts], obstacles, doors)
    notes += _left_out(document, drawn, [*of_walls, *of_doors], layers)
    used = {"walls": of_walls, "doors": of_doors, "places": of_places}
    sources = "; ".join(f"{role} from {listed(names)}" for role, names in used.items() if names)
    return assemble(
        path, f"a DXF drawing in {unit_name}: {sources}", [FloorPlan(GROUND, obstacles, doors, rooms)], [], notes
    )


def _open(path: Path) -> Any:
    try:
        return readfile(path) if is_binary_dxf_file(str(path)) else _open_text(path)
    except (DXFError, ValueError, LookupError, OverflowError, StopIteration) as error:
        raise InputError(f"it is damaged or cut short ({error}). Save it as DXF again.") from None


def _open_text(path: Path) -> Any:
    """ezdxf reads neither a byte order mark nor spaces at the ends of lines, which editors and some exporters add."""
    content = io.BytesIO()
    content.writelines(line.rstrip() + b"\n" for line in io.BytesIO(path.read_bytes().removeprefix(BOM_UTF8).lstrip()))
    content.seek(0)
    text = io.TextIOWrapper(content, "utf-8", "surrogateescape")
    if not is_dxf_stream(text):
        raise InputError("it is not a DXF drawing. Save it as DXF again.")
    text.seek(0)
    encoding = dxf_stream_info(text).encoding
    text.seek(0)
    text.reconfigure(encoding=encoding, errors="surrogateescape")
    return read(text)


def _stated_unit(path: Path, document: Any) -> tuple[str, float]:
    code = document.header.get("$INSUNITS", 0)
    # For a file that has no header, ezdxf makes one up.
    if code not in _UNITS or b"$INSUNITS" not in path.read_bytes():
        raise InputError(f"the drawing does not state a building's unit of length ($INSUNITS). {_GIVE_THE_UNIT}")
    return _UNITS[code]


def _check_size(points: Floats, unit: str) -> None:
    remedy = f"The drawing was read in {unit}. {_GIVE_THE_UNIT}"
    refuse_if_too_large(points, f"{remedy} If the unit is right, look for a stray line.")
    if (size := np.ptp(points, axis=0).max()) < _SMALLEST_BUILDING:
        raise InputError(f"the walls span only {size:.2g} m. {remedy}")


def _choose_layers(document: Any, drawn: list[Placed], given: Layers) -> tuple[list[str], list[str], list[str]]:
    present = sorted({each.layer for each in drawn})
    hidden = {layer.dxf.name.casefold() for layer in document.layers if layer.is_off() or layer.is_frozen()}
    named = {role: named_layers(names, present, role) for role, names in given if names is not None}
    taken = {*named.get("walls", ()), *named.get("doors", ())}
    with_lines = {each.layer for each in drawn if not each.is_text} - taken
    with_text = {each.layer for each in drawn if each.is_text}
    visible = [name for name in present if name.casefold() not in hidden]
    free = [name for name in visible if name in with_lines]
    return (
        named["walls"] if "walls" in named else wall_layers(free),
        named["doors"] if "doors" in named else door_layers(free),
        named["places"] if "places" in named else place_layers([name for name in visible if name in with_text]),
    )


def _strokes(drawn: list[Placed], layers: Iterable[str], metres: float) -> list[Stroke]:
    chosen = set(layers)
    strokes: list[Stroke] = []
    segments = 0
    for each in drawn:
        if each.layer in chosen and each.is_curve:
            found = strokes_of(each, metres)
            strokes += found
            segments += sum(len(stroke.points) - 1 for stroke in found)
            if segments > MOST_SEGMENTS:
                raise InputError(f"{quoted(layers)} are over the limit of {MOST_SEGMENTS:,} segments.")
    return strokes


def _obstacles(walls: list[Stroke], doors: list[Door]) -> BaseGeometry:
    """Lines. A wall that is drawn through a door gets a gap, with a jamb at each side."""
    lines = shapely.union_all([stroke.line for stroke in walls], grid_size=0.001)
    # A wall at right angles to a door, at its end, must stay.
    insides = [replace(door, ends=door.ends + np.outer([_JAMB, -_JAMB], door.along)).gap for door in doors]
    jambs = [_jambs(door) for door in doors if door.thickness > 0.02]
    return shapely.line_merge(shapely.union_all([lines - shapely.union_all(insides), *jambs], grid_size=0.001))


def _jambs(door: Door) -> BaseGeometry:
    half = door.across * door.thickness / 2
    return shapely.MultiLineString([[end - half, end + half] for end in door.ends])


def _rooms(texts: list[tuple[str, Floats]], obstacles: BaseGeometry, doors: list[Door]) -> list[Room]:
    """A name is often set close to a wall, so its place may be moved a little, but never through a wall."""
    barriers = np.array([*shapely.get_parts(obstacles), *(door.line for door in doors)], object)
    tree = shapely.STRtree(barriers)
    building = shapely.envelope(obstacles)
    rooms = []
    for name, coordinates in texts:
        point = shapely.Point(coordinates)
        if name and building.contains(point):
            disc = point.buffer(_ROUND_A_NAME)
            near = shapely.intersection(barriers[tree.query(disc)], disc)
            parts = shapely.get_parts(disc - shapely.union_all(shapely.buffer(near, 0.05)))
            rooms.append(Room((name,), min(parts, key=point.distance, default=shapely.Polygon()), point))
    return sorted(rooms, key=lambda room: room.middle.coords[0])


def _left_out(document: Any, drawn: list[Placed], used: list[str], given: Layers) -> list[str]:
    notes = []
    unreadable = Counter(each.entity.dxftype() for each in drawn if each.layer in used and each.is_unreadable)
    if unreadable:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in unreadable.items())
        notes.append(f"what is not a line in a plan is left out: {kinds}")
    if references := [block.name for block in document.blocks if block.block_record.is_xref]:
        notes.append(f"other drawings that it refers to are left out, unless you bind them: {quoted(references)}")
    others = sorted({each.layer for each in drawn if each.is_curve} - set(used))
    if others and given.walls is None:
        notes.append(f"what is drawn on these layers is no obstacle: {quoted(others)}")
    return notes

"""The CSV exports of OptiTrack's Motive and of Vicon, which give each object columns of its own.

Motive begins with a line of keys and values. Above its header, rows give each column's type, name and quantity.
Vicon begins with the name of a section and the frame rate. Above its header, each object's first column is named.
"""

import dataclasses
import itertools

from hil.core.errors import suggest
from hil.models.playback.options import ReadOptions
from hil.models.playback.table import NUMBER, Table, to_number
from hil.models.playback.titles import unit_symbol

_MOTIVE_HEADER = ["Frame", "Time (Seconds)", "X", "Y", "Z"]

_Object = tuple[str, int]  # the name, and the index of the column x, which y and z follow


def one_row_per_sample(table: Table, candidates: dict[str, list[int]], options: ReadOptions) -> Table | None:
    """The table with the columns agent, time, x, y and z; None if it is no such export."""
    above = [cells for cells in table.preamble if any(cells)]
    is_motive = table.titles[:5] == _MOTIVE_HEADER or any(cells[0] == "Format Version" for cells in above)
    if is_motive:
        table.format = "Motive"
        stated = dict(itertools.pairwise(above[0])) if above else {}
        if unit := stated.get("Length Units"):
            table.units["x"] = unit_symbol(unit)
    elif "Sub Frame" in table.titles:
        table.format = "Vicon"
        rate = above[-2][0] if len(above) > 1 else ""
        if NUMBER.fullmatch(rate):
            table.frame_rate = to_number(rate) or None
    if table.format not in ("Motive", "Vicon") or "x" in options.columns or "agent" in table.columns or not above:
        return None
    objects, whole = (_motive_objects if is_motive else _vicon_objects)(above, candidates["x"])
    if not objects:
        return None
    chosen = _choose(table, objects, whole, options)
    clock = "t" if "t" in table.columns else "frame"
    ticks = table.texts(clock)
    rows = [
        [tick, *place, name]
        for name, x in chosen
        for tick, *place in zip(ticks, table.cells(x), table.cells(x + 1), table.cells(x + 2), strict=True)
    ]
    titles = [clock, "x", "y", "z", "agent"]
    columns = {title: index for index, title in enumerate(titles)}
    if len(chosen) == 1 and options.only is None:
        del columns["agent"]
    units = {meaning: unit for meaning, unit in table.units.items() if meaning in ("t", "x")}
    lines = table.lines * len(chosen)
    return dataclasses.replace(
        table, titles=titles[: len(columns)], columns=columns, lines=lines, rows=rows, units=units
    )


def _motive_objects(above: list[list[str]], xs: list[int]) -> tuple[list[_Object], list[_Object]]:
    """All that have a position, and the rigid bodies among them."""
    quantities = dict(enumerate(above[-1]))
    types = _motive_row(above, "Type")
    names = _motive_row(above, "Name")
    objects = [(names.get(x) or str(x + 1), x) for x in xs if quantities.get(x) == "Position"]
    return objects, [(name, x) for name, x in objects if types.get(x) == "Rigid Body"]


def _motive_row(above: list[list[str]], label: str) -> dict[int, str]:
    """Older versions write no labels, but the types and the names come first in every version."""
    rows = [cells for cells in above if cells[0] != "Format Version" and len(cells) > 2 and cells[2]]
    position = ("Type", "Name").index(label)
    return dict(enumerate(rows[position])) if position < len(rows) - 1 else {}


def _vicon_objects(above: list[list[str]], xs: list[int]) -> tuple[list[_Object], list[_Object]]:
    """All that have a position, and those that are whole objects rather than markers or segments."""
    objects = []
    for x in xs:
        names = [name for name in above[-1][2 : x + 1] if name]
        objects.append((names[-1].removeprefix("Global Angle ") if names else str(x + 1), x))
    return objects, objects if any(cells[0] == "Objects" for cells in above) else []


def _choose(table: Table, objects: list[_Object], whole: list[_Object], options: ReadOptions) -> list[_Object]:
    """Markers and bones are parts of a body, so playing them all would make a crowd of one person."""
    known = dict([*objects, *whole])
    if options.only is not None:
        for name in options.only:
            if name not in known:
                raise ValueError(f"`only` names '{name}', which is no object in {table.file}. {suggest(name, known)}")
        return [(name, known[name]) for name in dict.fromkeys(options.only)]
    if not whole and len(objects) > 1:
        problem = f"{table.file} has {len(objects)} markers or segments, and does not say which are different people"
        raise ValueError(f"{problem}. Name one for each person in `only`. {suggest('', known)}")
    return whole or objects

"""Chooses the layers of a drawing that hold its walls, its doors and the names of its places.

Without the user's word, the layers' names decide. They are read as words, so that `Walls`, `A-WALL-EXTR` of the US
National CAD Standard and `ext_walls` all count. A word that is not known may mean another floor or another design.
"""

import difflib
import re
from collections.abc import Collection

from hil.core.errors import InputError
from hil.core.wording import listed, quoted

_WALLS = {"wall", "walls", "partition", "partitions", "prtn"}
_LIKE_WALLS = {
    *("cols", "column", "columns", "glaz", "glazing", "window", "windows"),
    *("hral", "railing", "railings", "strs", "stair", "stairs"),
}
_DOORS = {"door", "doors"}
_PLACES = {"room", "rooms", "space", "spaces", "area", "place", "places", "name", "names", "label", "labels"}
_PARTS = {
    *("a", "i", "s", "arch", "flor", "e", "n", "exst", "existing", "new", "neww", "full", "prht", "move", "fire"),
    *("ext", "extr", "exterior", "external", "outer", "int", "intr", "interior", "internal", "inner", "structural"),
    *("curt", "curtain", "cwmg", "sill", "jamb", "fram", "frame", "swing", "swng", "leaf", "otln"),
}
_NOT_BUILT = {
    *("patt", "hatch", "iden", "anno", "text", "tag", "tags", "note", "notes", "dim", "dims", "dimensions", "cntr"),
    *("demo", "demolish", "demolished", "head", "ovhd", "above", "below", "hdln", "mbnd"),
}


def named_layers(names: Collection[str], present: Collection[str], role: str) -> list[str]:
    """As in CAD programs, capitals do not matter."""
    spellings = {name.casefold(): name for name in present}
    for name in names:
        if name.casefold() not in spellings:
            nearest = difflib.get_close_matches(name.casefold(), spellings, n=1)
            hint = f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
            raise InputError(f"nothing is drawn on a layer '{name}' ({_key(role)}).{hint} {_there_are(present, name)}")
    return [spellings[name.casefold()] for name in names]


def wall_layers(visible: Collection[str]) -> list[str]:
    walls = _layers_of(_WALLS, visible, "walls")
    if not walls:
        raise InputError(f"no layer is named as one of walls. Name them with {_key('walls')}. {_there_are(visible)}")
    return list(dict.fromkeys([*walls, *_layers_of(_LIKE_WALLS, visible, "walls")]))


def door_layers(visible: Collection[str]) -> list[str]:
    return _layers_of(_DOORS, visible, "doors")


def place_layers(with_text: Collection[str]) -> list[str]:
    """Those that are named for rooms or, if there are none, all whose text is not about something else."""
    others = _DOORS | _LIKE_WALLS | {"dim", "dims", "dimensions", "grid", "note", "notes", "title", "ttlb"}
    candidates = [name for name in with_text if not _words(name) & others]
    return [name for name in candidates if _words(name) & _PLACES] or candidates


def _layers_of(things: set[str], visible: Collection[str], role: str) -> list[str]:
    found = [name for name in visible if _words(name) & things and not _words(name) & _NOT_BUILT]
    if role == "walls":
        found = [name for name in found if not _words(name) & _DOORS]
    doubtful = [name for name in found if _words(name) - _WALLS - _LIKE_WALLS - _DOORS - _PARTS]
    if doubtful and len(found) > 1:
        raise InputError(f"it is not clear which of the layers {quoted(found)} count. Name them with {_key(role)}.")
    return found


def _words(name: str) -> set[str]:
    """A layer that came from another drawing has that drawing's name before `|` or `$0$`."""
    own = re.split(r"\||\$\d+\$", name)[-1]
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", own).casefold()))


def _key(role: str) -> str:
    return f"`world.layers.{role}`, or `hil map --{role}`"


def _there_are(layers: Collection[str], like: str = "") -> str:
    return f"The layers are: {listed(layers, like, most=60)}."

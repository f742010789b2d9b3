"""What the titles in a table of commands or poses mean, and the units that they name."""

import math
import re

from hil.models.playback import titles as trajectory_titles
from hil.models.playback.titles import METRES, SECONDS

_RADIANS = {"rad": 1.0, "deg": math.pi / 180}
UNITS = {
    "t": SECONDS,
    "x": METRES,
    "y": METRES,
    "heading": _RADIANS,
    "v": {f"{unit}/s": factor for unit, factor in METRES.items()} | {"km/h": 1 / 3.6},
    "w": {f"{unit}/s": factor for unit, factor in _RADIANS.items()},
}
"""For each meaning, the factor by which each of its units is converted."""

_SPELLINGS = {
    "t": ("t", "time", "timestamp", "stamp"),
    "x": ("x", "posx", "positionx"),
    "y": ("y", "posy", "positiony"),
    "heading": ("heading", "theta", "θ", "yaw", "orientation"),
    "v": ("v", "vx", "speed", "velocity", "forwardvelocity", "linearvelocity", "linear", "linearx"),
    "w": ("w", "wz", "omega", "ω", "turnrate", "yawrate", "angularvelocity", "angular", "angularz"),
}
_MEANINGS = {spelling: meaning for meaning, spellings in _SPELLINGS.items() for spelling in spellings}
_ANGLE_SPELLINGS = {"radian": "rad", "radians": "rad", "degree": "deg", "degrees": "deg", "°": "deg"}
_IN_BRACKETS = re.compile(r"(.*?)\s*[(\[\uff08]([^()\[\]]*)[)\]\uff09]")  # with the full-width brackets of Japanese
_WITH_A_SUFFIX = re.compile(r"(.*?)\s*[_/ ]\s*([^\W_]+(?:[_/]s|ps)?|°)")  # as in x_mm, v_mm_s and t/s


def find_columns(titles: list[str]) -> dict[str, list[int]]:
    """For each meaning, the indices of the columns that could have it. A column `v` goes before a column `speed`."""
    found: dict[str, list[int]] = {}
    names = [_name_and_unit(title)[0] for title in titles]
    for index, name in enumerate(names):
        if name in _MEANINGS:
            found.setdefault(_MEANINGS[name], []).append(index)
    return {meaning: [i for i in indices if names[i] == meaning] or indices for meaning, indices in found.items()}


def unit_of(title: str) -> str | None:
    """The unit that a title names. It may be an unknown unit."""
    return _name_and_unit(title)[1]


def unit_symbol(text: str) -> str:
    """The symbol of a unit that is written out. Any other text is returned in lower case."""
    text = re.sub(r"(?<=.)(ps|_s)$", "/s", text.lower().strip("()[] "))
    parts = (trajectory_titles.unit_symbol(part) for part in text.split("/"))
    return "/".join(_ANGLE_SPELLINGS.get(part, part) for part in parts)


def join_words(words: list[str]) -> list[str]:
    """Where blanks separate the columns, two words can still be one title, as in `angular velocity`."""
    titles: list[str] = []
    for word in words:
        if titles and _name_and_unit(titles[-1] + word)[0] in _MEANINGS and not _is_a_pair(titles[-1], word):
            titles[-1] += f" {word}"
        else:
            titles.append(word)
    return titles


def _is_a_pair(first: str, second: str) -> bool:
    """`v x` is two columns, although `vx` is a title."""
    return len(first) == 1 or (second.lower() in ("x", "y") and first.lower() in _MEANINGS)


def _name_and_unit(title: str) -> tuple[str, str | None]:
    if _normalized(title) in _MEANINGS:
        return _normalized(title), None
    if match := _IN_BRACKETS.fullmatch(title):
        return _normalized(match[1]), unit_symbol(match[2])
    if match := _WITH_A_SUFFIX.fullmatch(title):
        name = _normalized(match[1])
        unit = unit_symbol(match[2])
        if name in _MEANINGS and unit in UNITS[_MEANINGS[name]]:  # A column x_error is not a position.
            return name, unit
    return "", None


def _normalized(title: str) -> str:
    return re.sub(r"[\s_.%-]", "", title.lower()).removeprefix("cmd").removesuffix("cmd")

"""What the title of a column means, and the unit that it names."""

import re
from collections.abc import Mapping

from hil.models.playback.options import Column, Meaning

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

_PERSONS = ("agent", "person", "pedestrian", "track")
_SPELLINGS = {
    "agent": ("id", "name", *_PERSONS, *(f"{word}id" for word in (*_PERSONS, "ped", "pers", "tag", "object"))),
    "t": ("t", "time", "timestamp"),
    "frame": ("frame", "fr", "frameid"),
    "x": ("x", "tx", "posx"),
    "y": ("y", "ty", "posy"),
    "z": ("z", "tz", "posz"),
    "kind": ("kind",),
    "source": ("source",),
}
_MEANINGS = {spelling: meaning for meaning, spellings in _SPELLINGS.items() for spelling in spellings}
_UNIT_SPELLINGS = {
    "m": "met(er|re)s?",
    "cm": "centimet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "s": "sec(ond)?s?",
    "ms": "(m|milli)sec(ond)?s?|millis",
    "us": "(u|micro)sec(ond)?s?|micros|[µμ]s",
    "ns": "(n|nano)sec(ond)?s?|nanos",
}
_WITH_A_UNIT = ("t", "x", "y", "z")
_COUNTING = ("id", "name", "no", "nr", "num", "number", "idx", "index")  # as in frame_no, and unlike agent_type
_TITLE = re.compile(r"(.*?)\s*[/_(\[\uff08]\s*(\w+)[)\]\uff09]?")  # with the full-width brackets of Japanese


def find_columns(titles: list[str], given: Mapping[Meaning, Column]) -> dict[str, list[int]]:
    """For each meaning, the indices of the columns that could have that meaning. `given` overrides the titles."""
    chosen: dict[str, list[int]] = {}
    for key, column in given.items():
        if isinstance(column, str):
            chosen[key] = [index for index, title in enumerate(titles) if title.casefold() == column.casefold()]
        else:
            chosen[key] = [] if column is None else [column - 1]
    if chosen.get("frame"):
        chosen.setdefault("t", [])
    taken = {index for indices in chosen.values() for index in indices}
    found: dict[str, list[int]] = {}
    for index, title in enumerate(titles):
        if index not in taken and (meaning := _meaning_of(title)):
            found.setdefault(meaning, []).append(index)
    for meaning in found.keys() & _WITH_A_UNIT:  # If there is a column x, a column x_error is not a position.
        usable = [index for index in found[meaning] if unit_in(titles[index]) in (None, *METRES, *SECONDS)]
        found[meaning] = usable or found[meaning]
    return {meaning: indices for meaning, indices in (found | chosen).items() if indices}


def unit_in(title: str) -> str | None:
    """The unit that follows the name, as in `x [cm]` or `time_ms`. It may be an unknown unit."""
    if _normalized(title) in _MEANINGS or not (match := _TITLE.fullmatch(title)):
        return None
    unit = unit_symbol(match[2])
    is_part_of_the_name = title.endswith(f"_{match[2]}") and _normalized(match[1]) not in _MEANINGS
    return None if is_part_of_the_name and unit not in METRES | SECONDS else unit


def unit_symbol(word: str) -> str:
    """The symbol of a unit that is written out. Any other word is returned in lower case."""
    word = word.lower().strip("()[] ")
    return next((symbol for symbol, spellings in _UNIT_SPELLINGS.items() if re.fullmatch(spellings, word)), word)


def _meaning_of(title: str) -> str | None:
    if meaning := _MEANINGS.get(_normalized(title)):
        return meaning
    if not (match := _TITLE.fullmatch(title)):
        return None
    meaning = _MEANINGS.get(_normalized(match[1]))
    return meaning if meaning in _WITH_A_UNIT or match[2].lower() in _COUNTING else None


def _normalized(title: str) -> str:
    return re.sub(r"[\s_-]", "", title.lower())

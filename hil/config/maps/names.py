"""Turns the names in a map into names that a scenario can use."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_LONGEST = 40  # characters; a landing door's name joins those of a lift and a floor, and may have 100


def usable(text: str | None) -> str:
    """The text as a level of an MQTT topic. It may be empty."""
    words = "".join(each if each.isprintable() else " " for each in unicodedata.normalize("NFC", text or "")).split()
    return re.sub("[/+#]", "-", " ".join(words))[:_LONGEST].strip()


def distinct(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """The second of a name becomes NAME-2, unless that is the name of another."""
    wanted = list(names)
    given = set(reserved)
    taken = {*wanted, *given}
    repeats: Counter[str] = Counter()
    result = []
    for name in wanted:
        unique = name
        while unique in (given if unique == name else taken):
            repeats[name] += 1
            unique = f"{name}-{repeats[name] + 1}"
        given.add(unique)
        taken.add(unique)
        result.append(unique)
    return result


def distinct_in_turn(names: Iterable[str]) -> list[str]:
    """Like `distinct`, but a name is changed only if an earlier one has been given it."""
    given: set[str] = set()
    repeats: Counter[str] = Counter()
    result = []
    for name in names:
        unique = name
        while unique in given:
            repeats[name] += 1
            unique = f"{name}-{repeats[name] + 1}"
        given.add(unique)
        result.append(unique)
    return result

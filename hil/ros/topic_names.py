"""Turns users' ids into parts of ROS topic names."""

import re
import unicodedata
from collections.abc import Iterable

_VALID = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")  # ROS hides a name that begins with _, and forbids two in a row.
_LONGEST = 100  # characters, so that two parts stay within the length that ROS allows


def topic_parts(ids: Iterable[str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """A different part for each id. Valid ids come first, so that no other id can take the name of one."""
    taken = set(reserved)
    parts = {}
    for each in sorted(dict.fromkeys(ids), key=lambda each: not _VALID.fullmatch(each)):
        stem = _made_valid(each)
        part = stem
        number = 1
        while part in taken:
            number += 1
            part = f"{stem}_{number}"
        taken.add(part)
        parts[each] = part
    return parts


def _made_valid(text: str) -> str:
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    words = re.findall(r"[A-Za-z0-9]+", unaccented[:_LONGEST])
    return "_".join(words if words and words[0][0].isalpha() else ["id", *words])

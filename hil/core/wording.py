"""Counts and lists, as messages write them."""

import difflib
import heapq
from collections.abc import Iterable

# Every fixed list, such as the keys of a kind or the names of the drivers, is shorter than this and so is shown whole.
_LONGEST_WHOLE_LIST = 80
_SHOWN_OF_A_LONGER_LIST = 20


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 device` or `1,200 devices`. Give `plural` if it is more than an added s, as for `pose was`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], like: str = "", most: int = _LONGEST_WHOLE_LIST) -> str:
    """The names, with commas between. Of more than `most`, those that are most `like` the wanted name are kept."""
    names = list(names)
    if len(names) <= most:
        return ", ".join(names)
    matcher = difflib.SequenceMatcher(b=like)

    def likeness(name: str) -> float:
        matcher.set_seq1(name)
        return matcher.ratio()

    shown = heapq.nlargest(min(most, _SHOWN_OF_A_LONGER_LIST), names, key=likeness)
    return f"{', '.join(shown)} and {len(names) - len(shown):,} more"


def quoted(names: Iterable[str]) -> str:
    return listed(f"'{name}'" for name in names)

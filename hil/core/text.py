"""Keeps users' and devices' text from being interpreted as terminal commands."""

import unicodedata


def printable(text: str) -> str:
    """The text with every control character written as an escape sequence."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or _is_a_space(each) else repr(each)[1:-1] for each in text)


def _is_a_space(character: str) -> bool:
    """Python counts only the ASCII space as printable, but French and Japanese text uses other spaces."""
    return unicodedata.category(character) == "Zs"

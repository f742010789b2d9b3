"""Keeps users' and devices' text from being taken for terminal commands."""

import unicodedata


def printable(text: str) -> str:
    """The text with every control character spelt out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or _is_a_space(each) else repr(each)[1:-1] for each in text)


def _is_a_space(character: str) -> bool:
    """Python calls none printable but ASCII's, although French and Japanese are written with others."""
    return unicodedata.category(character) == "Zs"

"""Keeps users' and devices' text from being taken for terminal commands."""


def printable(text: str) -> str:
    """The text with every control character spelt out."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)

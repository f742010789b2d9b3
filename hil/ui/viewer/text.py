"""Text for the panel. Names and app texts are escaped, so that they are never read as HTML."""

import html

from hil.core.text import printable

_STYLE = "margin: 0 0.75em 0.5em; font-size: 0.85em; overflow-wrap: anywhere; white-space: pre-wrap"
_BANNER = f"{_STYLE}; padding: 0.4em 0.6em; border-radius: 4px; color: white"


def lines(*texts: str) -> str:
    return _paragraphs(f'style="{_STYLE}"', *texts)


def bold(*texts: str) -> str:
    return _paragraphs(f'style="{_STYLE}; font-weight: 600"', *texts)


def alert(text: str) -> str:
    return _paragraphs(f'role="alert" style="{_BANNER}; background: #b3261e"', text)


def good_news(text: str) -> str:
    return _paragraphs(f'role="status" style="{_BANNER}; background: #1b6e3c"', text)


def to_copy(label: str, text: str) -> str:
    """The focus selects all of it, so that the keyboard can copy it."""
    style = f"{_STYLE}; width: calc(100% - 1.5em); font-family: monospace; field-sizing: content; resize: none"
    attributes = f'readonly aria-label="{label}" onfocus="this.select()" style="{style}"'
    return f"<textarea {attributes}>{_escaped(text)}</textarea>"


def _paragraphs(attributes: str, *texts: str) -> str:
    return "".join(f"<p {attributes}>{_escaped(text)}</p>" for text in texts if text)


def _escaped(text: str) -> str:
    return html.escape(printable(text))

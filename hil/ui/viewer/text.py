"""Text for the panel. Names and app texts are escaped, so that they are never read as HTML."""

import html

from hil.core.text import printable

_STYLE = "margin: 0 0.75em 0.5em; font-size: 0.85em; overflow-wrap: anywhere"


def lines(*texts: str) -> str:
    return "".join(f'<p style="{_STYLE}">{html.escape(printable(text))}</p>' for text in texts if text)


def alert(text: str) -> str:
    style = f"{_STYLE}; padding: 0.4em 0.6em; border-radius: 4px; color: white; background: #b3261e"
    return f'<p role="alert" style="{style}">{html.escape(printable(text))}</p>'

"""Fills the templates. Whatever goes into one is escaped, so names and device text stay text."""

import base64
import hashlib
import math
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

_NOTHING = "–"
_MOST_DECIMALS = 4


def render(template: str, **values: Any) -> Markup:
    """A whole page, from a template that extends `page.html`, or a part of one."""
    return Markup(_TEMPLATES.get_template(template).render(values))


def number(value: float | None, unit: str = "") -> str:
    """Three significant digits, or all of the whole ones."""
    if value is None or not math.isfinite(value):
        return _NOTHING
    wanted = 0 if isinstance(value, int) or not value else 2 - math.floor(math.log10(abs(value)))
    decimals = min(max(wanted, 0), _MOST_DECIMALS)
    return f"{round(value, decimals) + 0:,.{decimals}f}\N{NO-BREAK SPACE}{unit}".rstrip().replace("-", "−", 1)


def percent(share: float | None, decimals: int = 0) -> str:
    """With more decimals where it would otherwise claim all or none."""
    if share is None:
        return _NOTHING
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100) and decimals < _MOST_DECIMALS:
        decimals += 1
    return f"{share:.{decimals}%}"


def _milliseconds(seconds: float | None) -> str:
    return number(None if seconds is None else 1000 * seconds, "ms")


def _asset(name: str) -> Markup:
    """A style sheet or a script of our own, to be put into the page as it is."""
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _permit(script: str) -> str:
    """The source in a content security policy that lets this one script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _legible(value: object) -> object:
    """Control characters are spelt out: some would hide text or turn it round, and half a surrogate cannot be saved."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return "".join(each if each.isprintable() or each in "\n\N{NO-BREAK SPACE}" else repr(each)[1:-1] for each in value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_legible,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": number, "ms": _milliseconds, "percent": percent, "asset": _asset, "permit": _permit}

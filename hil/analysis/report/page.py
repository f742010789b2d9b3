"""Fills the templates. Every value is escaped, so names and text from devices cannot become markup."""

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
    """Format a number with three significant digits, or more if it has more digits before the point."""
    if value is None or not math.isfinite(value):
        return _NOTHING
    wanted = 0 if isinstance(value, int) or not value else 2 - math.floor(math.log10(abs(value)))
    decimals = min(max(wanted, 0), _MOST_DECIMALS)
    return f"{round(value, decimals) + 0:,.{decimals}f}\N{NO-BREAK SPACE}{unit}".rstrip().replace("-", "−", 1)


def percent(share: float | None, decimals: int = 0) -> str:
    """Format a share in percent. Decimals are added where rounding would wrongly give 0% or 100%."""
    if share is None:
        return _NOTHING
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100) and decimals < _MOST_DECIMALS:
        decimals += 1
    return f"{share:.{decimals}%}"


def _milliseconds(seconds: float | None) -> str:
    return number(None if seconds is None else 1000 * seconds, "ms")


def _asset(name: str) -> Markup:
    """One of hil's own style sheets or scripts, to be put into the page without escaping."""
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _script_hash(script: str) -> str:
    """The source in a content security policy that lets this one script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _printable(value: object) -> object:
    """Escape control characters. Some would hide or reverse text, and a lone surrogate cannot be saved."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return "".join(each if each.isprintable() or each in "\n\N{NO-BREAK SPACE}" else repr(each)[1:-1] for each in value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_printable,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "number": number,
    "ms": _milliseconds,
    "percent": percent,
    "asset": _asset,
    "script_hash": _script_hash,
}

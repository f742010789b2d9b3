"""A logged decision in words, the same in every display."""

import json
from typing import Any

_LONGEST_TEXT = 600  # characters
_LONGEST_LIST = 20  # items


def describe_decision(stage: str, details: dict[str, Any]) -> str:
    return shorten(f"{stage} ({describe_details(details)})" if details else stage)


def describe_details(details: dict[str, Any]) -> str:
    return shorten(", ".join(f"{key}: {_describe(value)}" for key, value in details.items()))


def shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _describe(value: object) -> str:
    """Like JSON, but with less punctuation and fewer digits."""
    match value:
        case dict():
            return f"{{{describe_details(value)}}}"
        case list():
            more = ", …" if len(value) > _LONGEST_LIST else ""
            return f"[{', '.join(map(_describe, value[:_LONGEST_LIST]))}{more}]"
        case float():
            return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value)

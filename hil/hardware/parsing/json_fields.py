"""Values in the JSON of devices, by dotted paths such as `pose.x`."""

import json
from typing import Any

import pydantic_core

ABSENT: Any = object()
"""Stands for a missing value, which is different from null."""


def read_json(data: bytes) -> Any:
    try:
        return pydantic_core.from_json(data)
    except ValueError:
        return ABSENT


def value_at(document: Any, path: str) -> Any:
    """The single value at a path. An object or a list there counts as absent."""
    for key in path.split("."):
        document = document.get(key, ABSENT) if isinstance(document, dict) else ABSENT
    return ABSENT if isinstance(document, dict | list) else document


def as_number(value: Any) -> float | None:
    """A finite number, from a number or from its text."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return None
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else None


def as_word(value: Any) -> str:
    """A value as it would be typed in a bench, so that `true`, `"true"` and `TRUE` are the same word."""
    return (value if isinstance(value, str) else json.dumps(value)).strip().lower()


def read_numbers(data: bytes, *paths: str) -> list[float | None]:
    """The finite number at each path of a JSON object, or None where there is none."""
    document = read_json(data)
    return [as_number(value_at(document, path)) for path in paths]


def write_fields(values: dict[str, Any]) -> bytes:
    """JSON with each value at its path."""
    document: dict[str, Any] = {}
    for path, value in values.items():
        *parents, key = path.split(".")
        inner = document
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[key] = value
    return json.dumps(document).encode()


def check_paths(*paths: str) -> None:
    """Raises ValueError unless one JSON object can hold a value at each path."""
    for outer in paths:
        for inner in paths:
            if inner.startswith(f"{outer}."):
                raise ValueError(f"'{outer}' cannot both be a value and hold '{inner}'. Rename one of the fields.")

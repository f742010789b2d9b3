"""Values in JSON, by dotted paths such as `pose.x`. A number is one item of a list, and `*` is each of its items."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import pydantic_core

ABSENT: Any = object()
"""Stands for a missing value, which is different from null."""

EACH = "*"

_LAST_INDEX = 999


def read_json(data: bytes) -> Any:
    try:
        return pydantic_core.from_json(data)
    except ValueError:
        return ABSENT


def pick(document: Any, path: str) -> Any:
    """The value at a path, or `ABSENT`. With `*` it is a list, with None for each item that lacks the value."""
    key, _, rest = path.partition(".")
    if isinstance(document, dict) and key != EACH:
        value = document.get(key, ABSENT)
    elif isinstance(document, list) and key == EACH:
        values = [pick(item, rest) if rest else item for item in document]
        return [None if value is ABSENT else value for value in values]
    elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
        value = document[int(key)]
    else:
        return ABSENT
    return pick(value, rest) if rest else value


def scalar_at(document: Any, path: str) -> Any:
    """The single value at a path. An object or a list there counts as absent."""
    value = pick(document, path)
    return ABSENT if isinstance(value, dict | list) else value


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
    return [as_number(scalar_at(document, path)) for path in paths]


def write_fields(values: dict[str, Any]) -> bytes:
    """JSON with each value at its path. Unlike `with_value` it makes no lists: a device gets a number as a key."""
    document: dict[str, Any] = {}
    for path, value in values.items():
        *parents, key = path.split(".")
        inner = document
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[key] = value
    return json.dumps(document).encode()


def with_value(document: Any, path: str, value: Any) -> Any:
    """A copy of the document with a value at a path. Raises ValueError if a path with `*` is not given a list."""
    if not path:
        return value
    key, _, rest = path.partition(".")
    if key != EACH and not key.isdecimal():
        fields = document if isinstance(document, dict) else {}
        return fields | {key: with_value(fields.get(key), rest, value)}
    if key == EACH and not isinstance(value, list):
        raise ValueError("not a list")
    values = dict(enumerate(value)) if key == EACH else {int(key): value}
    items = list(document) if isinstance(document, list) else []
    items += [None] * (max(values, default=-1) + 1 - len(items))
    for index, each in values.items():
        items[index] = with_value(items[index], rest, each)
    return items


def map_scalars(document: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of the document in which `change` has been applied to each single value."""
    if isinstance(document, dict):
        return {key: map_scalars(each, change) for key, each in document.items()}
    return [map_scalars(each, change) for each in document] if isinstance(document, list) else change(document)


def check_path(path: str) -> str:
    keys = path.split(".")
    if not all(keys) or keys.count(EACH) > 1 or any(key.isdecimal() and int(key) > _LAST_INDEX for key in keys):
        parts = f"keys with dots between them, numbers up to {_LAST_INDEX} and at most one {EACH}"
        raise ValueError(f"{path!r} is not a field. A field consists of {parts}, as in route.{EACH}.x.")
    return path


def check_not_nested(*paths: str) -> None:
    """Raises ValueError if one path leads through another."""
    for outer in paths:
        for inner in paths:
            if inner.startswith(f"{outer}."):
                raise ValueError(f"'{outer}' cannot both be a value and hold '{inner}'. Rename one of the fields.")


def check_writable(paths: Iterable[str]) -> None:
    """Raises ValueError unless one JSON object can hold a value at each path."""
    kinds = {"": "key"}
    written: list[str] = []
    for path in paths:
        if path in written:
            raise ValueError(f"'{path}' would be written twice.")
        written.append(path)
        keys = path.split(".")
        for depth, key in enumerate(keys):
            kind = EACH if key == EACH else "item" if key.isdecimal() else "key"
            parent = ".".join(keys[:depth])
            if kinds.setdefault(parent, kind) != kind:
                raise ValueError(
                    f"'{path}' does not fit: {parent or 'the message'} has keys, numbered items or {EACH}."
                )
    check_not_nested(*written)

"""Turns pydantic's validation errors into messages for someone who writes YAML."""

import re
import typing
from typing import Any

import pydantic
from pydantic_core import ErrorDetails

from hil.core.errors import KeyPath, SettingError, suggest
from hil.core.wording import counted

_EXPECTED = {
    "tuple_type": "a list, such as [1, 2]",
    "list_type": "a list",
    "dict_type": "keys with values",
    "model_type": "keys with values",
    "float_type": "a number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


def explain(error: pydantic.ValidationError, model: type[pydantic.BaseModel], data: object) -> list[SettingError]:
    details = error.errors()
    if any(detail["type"] == "extra_forbidden" for detail in details):
        # A missing key is probably the unknown key, misspelt.
        details = [detail for detail in details if detail["type"] != "missing"]
    errors: list[SettingError] = []
    for detail in details:
        path = _path_in(data, detail["loc"])
        # Each branch of a union gives an error for the same value. The first is the most likely to apply.
        if not any(path == known.path[: len(path)] for known in errors):
            errors.append(SettingError(_sentence(detail, model, path), *path))
    return errors


def _path_in(data: Any, location: KeyPath) -> KeyPath:
    """The part of pydantic's location that exists in the document. The rest names union branches or missing keys."""
    path: list[str | int] = []
    for key in location:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and key in range(len(data))):
            data = typing.cast(Any, data)[key]
            path.append(key)
    return tuple(path)


def _sentence(detail: ErrorDetails, model: type[pydantic.BaseModel], path: KeyPath) -> str:
    kind = detail["type"]
    given = detail["input"]
    key = detail["loc"][-1] if detail["loc"] else ""
    shown = "nothing" if given is None else repr(given)[:60]
    if kind == "extra_forbidden":
        return f"unknown key '{key}'. {suggest(key, _keys_at(model, path[:-1]))}"
    if kind == "missing":
        return f"the key '{key}' is missing." if isinstance(key, str) else f"{shown} has too few items."
    if kind == "too_long":
        return f"expected at most {counted(detail['ctx']['max_length'], 'item')}, not {len(given):,}."
    if kind == "too_short":
        least = counted(detail["ctx"]["min_length"], "item")
        return f"expected at least {least}, not {detail['ctx']['actual_length']}."
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"]) or [detail["ctx"]["expected"]]
        return f"{shown} is not allowed here. {suggest(given, choices)}"
    if kind in _EXPECTED:
        return f"expected {_EXPECTED[kind]}, not {shown}."
    return f"{detail['msg'].replace('Input should', 'must')}, not {shown}."


def _keys_at(model: Any, path: KeyPath) -> list[str]:
    """The model's own keys come before those that it inherits, such as the keys that every kind of agent has."""
    for key in path:
        if key in model.model_fields:
            model = _model_in(model.model_fields[key].annotation) or model
    names = sorted(model.model_fields, key=lambda name: _classes_with(name, model))
    return [model.model_fields[name].alias or name for name in names]


def _classes_with(name: str, model: type[pydantic.BaseModel]) -> int:
    return sum(name in getattr(base, "model_fields", ()) for base in model.__mro__)


def _model_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)

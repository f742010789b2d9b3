"""Encodes checkpoints as JSON, without pickle. A value that JSON lacks becomes a list: a tag, and then the parts."""

import base64
import dataclasses
import functools
import json
import sys
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pydantic

from hil.core.arrays import array_from_text, array_to_text
from hil.core.checkpoint import SavedPopulation
from hil.core.errors import InputError
from hil.core.time import SECOND
from hil.record.class_names import class_path, field_name, stored_name

CHECKPOINT_INTERVAL_NS = 20 * SECOND

_COLLECTIONS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MUTABLE = ("list", "set", "dict", "array", "dataclass", "other")


def encode_checkpoint(populations: list[SavedPopulation]) -> str:
    """Raises ValueError for a state that is not plain data."""
    stored = [_with_parts_renamed(population, stored_name) for population in populations]
    return base64.b64encode(zlib.compress(json.dumps(_tagged(stored, {})).encode(), 1)).decode()


def decode_checkpoint(text: str) -> list[SavedPopulation]:
    """The classes that the checkpoint names must have been imported. Building the scenario's models does that."""
    try:
        populations: list[SavedPopulation] = _untagged(json.loads(zlib.decompress(base64.b64decode(text))), [])
    except (ValueError, TypeError, LookupError, AttributeError, zlib.error) as error:
        raise InputError(f"a checkpoint does not fit the present code: {error}") from error
    return [_with_parts_renamed(population, class_path) for population in populations]


def is_same(one: Any, other: Any) -> bool:
    """Whether two states are equal to the bit."""
    return json.dumps(_tagged(one, None)) == json.dumps(_tagged(other, None))


def _with_parts_renamed(population: SavedPopulation, rename: Callable[[str], str]) -> SavedPopulation:
    """The key of each state begins with the class of its model."""
    states = {}
    for key, state in population.states.items():
        model, rest = key.split(" ", 1)
        states[f"{rename(model)} {rest}"] = state
    return dataclasses.replace(population, states=states)


def _tagged(value: Any, seen: dict[int, tuple[int, Any]] | None) -> Any:
    """Convert a value to JSON data. `seen` numbers mutable values by id, so that shared references stay shared."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if seen is not None and id(value) in seen:
        return ["again", seen[id(value)][0]]
    tagged = _tagged_parts(value, lambda part: _tagged(part, seen))
    if seen is not None and tagged[0] in _MUTABLE:
        seen[id(value)] = (len(seen), value)  # Keeping the value prevents Python from reusing its id.
    return tagged


def _tagged_parts(value: Any, tagged: Callable[[Any], Any]) -> list[Any]:
    kind: type = type(value)
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *map(tagged, value)]
    if kind is dict:
        return ["dict", *([tagged(key), tagged(item)] for key, item in value.items())]
    if kind is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        tag = "array" if isinstance(value, np.ndarray) else "scalar"
        return [tag, value.dtype.str, value.shape, array_to_text(value)]
    name = stored_name(f"{kind.__module__}:{kind.__qualname__}")
    if dataclasses.is_dataclass(value):
        return ["dataclass", name, {f.name: tagged(getattr(value, f.name)) for f in dataclasses.fields(value)}]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ["namedtuple", name, *map(tagged, value)]
    try:  # an enum, a pydantic model, a date
        return ["other", name, _adapter(kind).dump_json(value).decode()]
    except (pydantic.PydanticUserError, TypeError):
        raise ValueError(f"a state holds a {kind.__name__}, which is not plain data") from None


def _untagged(value: Any, seen: list[Any]) -> Any:
    if not isinstance(value, list):
        return value
    if value[0] == "again":
        return seen[value[1]]
    whole = _from_parts(value, lambda part: _untagged(part, seen))
    if value[0] in _MUTABLE:
        seen.append(whole)
    return whole


def _from_parts(value: list[Any], untagged: Callable[[Any], Any]) -> Any:
    match value:
        case [str(tag), *items] if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](map(untagged, items))
        case ["dict", *pairs]:
            return {untagged(key): untagged(item) for key, item in pairs}
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["array" | "scalar" as tag, dtype, shape, text]:
            array = array_from_text(text, dtype, shape)
            return array if tag == "array" else array[()]
        case ["dataclass", name, fields]:
            return _rebuilt(_imported(name), {field_name(name, key): untagged(item) for key, item in fields.items()})
        case ["namedtuple", name, *items]:
            return _imported(name)._make(map(untagged, items))
        case ["other", name, text]:
            return _adapter(_imported(name)).validate_json(text)
    return value


def _rebuilt(kind: Any, saved: dict[str, Any]) -> Any:
    """Rebuild a dataclass. A field that was added since gets its default, and a field that was removed is dropped."""
    values = {field: saved[field.name] for field in dataclasses.fields(kind) if field.name in saved}
    instance = kind(**{field.name: value for field, value in values.items() if field.init})
    for field, value in values.items():
        object.__setattr__(instance, field.name, value)  # The saved value has already passed __post_init__.
    return instance


def _imported(name: str) -> Any:
    module, _, path = class_path(name).partition(":")
    return functools.reduce(getattr, path.split("."), sys.modules[module])


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)

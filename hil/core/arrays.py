"""Array types, and what makes state plain data.

A population's state is a dataclass. Each of its fields is an array or a list with one row per member, or another
such dataclass. That one rule lets members join and leave, and lets a population be split between hosts.
"""

import base64
import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

Rows = TypeVar("Rows")


def _pack(array: NDArray[Any]) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "shape": array.shape, "base64": base64.b64encode(array.tobytes()).decode()}


def _unpack(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    return np.frombuffer(bytearray(base64.b64decode(value["base64"])), value["dtype"]).reshape(value["shape"])


_AS_JSON = GetPydanticSchema(
    lambda *_: core_schema.no_info_plain_validator_function(
        _unpack, serialization=core_schema.plain_serializer_function_ser_schema(_pack)
    )
)

Floats = Annotated[NDArray[np.float64], _AS_JSON]
Ints = Annotated[NDArray[np.int64], _AS_JSON]
Flags = Annotated[NDArray[np.bool_], _AS_JSON]
Hashes = Annotated[NDArray[np.uint64], _AS_JSON]


def take(state: Rows, rows: Ints) -> Rows:
    """A copy of `state` that holds only these rows, in this order."""
    value: Any = state
    if value is None:
        return state
    if isinstance(value, np.ndarray):
        value = value[rows]
    elif isinstance(value, list):
        value = [value[row] for row in rows]
    else:
        value = type(value)(
            **{field.name: take(getattr(value, field.name), rows) for field in dataclasses.fields(value)}
        )
    taken: Rows = value
    return taken


def join(states: Sequence[Rows]) -> Rows:
    """The rows of all `states`, one after the other."""
    parts: Sequence[Any] = states
    value: Any = parts[0]
    if isinstance(value, np.ndarray):
        value = np.concatenate(parts)
    elif isinstance(value, list):
        value = [row for part in parts for row in part]
    elif value is not None:
        names = [field.name for field in dataclasses.fields(value)]
        value = type(value)(**{name: join([getattr(part, name) for part in parts]) for name in names})
    joined: Rows = value
    return joined

"""Array types, their JSON form, and the row operations on a population's state.

A population's state is a dataclass. Each of its fields is an array or a list with one row per member, or another
such dataclass. That one rule lets members join and leave, and lets a population be split between hosts.
"""

import base64
import dataclasses
import math
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

Rows = TypeVar("Rows")


def array_to_text(array: NDArray[Any] | np.generic, compression: int | None = None) -> str:
    """The array's bytes in base 64, for JSON. `compression` is a level of zlib. Store the type and shape beside it."""
    data = array.tobytes()
    return base64.b64encode(data if compression is None else zlib.compress(data, compression)).decode()


def array_from_text(text: str, dtype: DTypeLike, shape: Sequence[int], is_compressed: bool = False) -> NDArray[Any]:
    """The inverse of `array_to_text`. Raises `ValueError` if the text does not fit the type and the shape."""
    data = base64.b64decode(text)
    if is_compressed:
        # A shape without -1 bounds the output, so that a small message cannot fill the memory. To zlib, 0 is no bound.
        size = max(math.prod(shape), 0) * np.dtype(dtype).itemsize
        try:
            data = zlib.decompressobj().decompress(data, size)
        except zlib.error as error:
            raise ValueError(str(error)) from None
    return np.frombuffer(bytearray(data), dtype).reshape(shape)


def _to_json(array: NDArray[Any]) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "shape": array.shape, "base64": array_to_text(array)}


def _from_json(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    return array_from_text(value["base64"], value["dtype"], value["shape"])


_AS_JSON = GetPydanticSchema(
    lambda *_: core_schema.no_info_plain_validator_function(
        _from_json, serialization=core_schema.plain_serializer_function_ser_schema(_to_json)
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

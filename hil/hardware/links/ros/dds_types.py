"""The DDS type of each ROS message. It describes the true structure to peers, and passes the bytes through."""

import functools
from dataclasses import dataclass
from typing import Any

from cyclonedds.idl import make_idl_struct, types

from hil.ros.cdr import typestore

_PRIMITIVES = {"bool": bool, "char": types.uint8, "string": str}  # ROS's char is a number.


@dataclass
class Sample:
    """A message that has arrived. Decoding is left to the driver, whose input a recording keeps."""

    cdr: bytes
    sample_info: Any = None


@functools.cache
def dds_type(kind: str) -> Any:
    """An instance is made from a message's bytes. Raises KeyError for a type that is not one of ROS's own."""
    fields = {name: _field_type(description) for name, description in typestore().fielddefs[kind][1]}
    package, folder, name = kind.split("/")
    struct: Any = make_idl_struct(f"{name}_", f"{package}::{folder}::dds_::{name}_", fields, dataclassify=False)
    # A base class with these methods would count as part of the type.
    struct.__init__ = lambda self, cdr: setattr(self, "cdr", cdr)
    struct.serialize = lambda self, **_: self.cdr
    struct.deserialize = struct.deserialize_key = staticmethod(Sample)
    return struct


def ros_type(dds_name: str) -> str:
    return dds_name.replace("::dds_::", "/").replace("::", "/").removesuffix("_")


def _field_type(description: Any) -> Any:
    node, content = description
    if node.name == "NAME":
        return dds_type(content)
    idl: Any = types
    if node.name == "BASE":
        name, bound = content
        return idl.bounded_str[bound] if bound else _PRIMITIVES.get(name) or getattr(idl, name)
    item, length = content
    if node.name == "ARRAY":
        return idl.array[_field_type(item), length]
    return idl.sequence[_field_type(item), length] if length else idl.sequence[_field_type(item)]

"""Tells a ROS bag from other files by its first bytes, without the extra `ros2`."""

import io
import struct
from pathlib import Path

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.records import Header
from mcap.writer import MCAP0_MAGIC

from hil.ros.bag_writer import METADATA_FILE

ROS1_MAGIC = b"#ROSBAG"

_SUFFIXES = (".bag", ".db3", ".mcap", ".zstd")
_MAGICS = (ROS1_MAGIC, MCAP0_MAGIC, b"SQLite format 3")
_BYTES_EXAMINED = 1024
_BEFORE_THE_HEADER = len(MCAP0_MAGIC) + 9  # The record's opcode and length follow the magic.


def may_be_a_bag(path: Path) -> bool:
    """Also true for a recording of hil, and any other MCAP file. `mcap_header` tells those apart."""
    is_named_so = path.name == METADATA_FILE or path.suffix in _SUFFIXES
    return is_named_so or path.is_dir() or has_a_bags_magic(path)


def has_a_bags_magic(path: Path) -> bool:
    return beginning_of(path).startswith(_MAGICS)


def mcap_header(path: Path) -> Header | None:
    """None for a file that does not begin as MCAP does."""
    beginning = beginning_of(path)
    if not beginning.startswith(MCAP0_MAGIC):
        return None
    try:
        header: Header = Header.read(ReadDataStream(io.BytesIO(beginning[_BEFORE_THE_HEADER:])))
    except (McapError, struct.error, ValueError):
        return None
    return header


def beginning_of(path: Path) -> bytes:
    """Empty for anything but a readable file. Whoever opens the path next explains what is wrong with it."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(_BYTES_EXAMINED)
    except OSError:
        return b""

"""Reads messages from a bag of ROS 1 or ROS 2.

Only standard types are read, and their layout is the same in every release. So the definitions in a bag are ignored: it
may have none, or some that `rosbags` cannot parse.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hil.core.errors import InputError
from hil.core.extras import require_extra
from hil.core.file_formats import format_of
from hil.core.wording import counted, listed
from hil.ros import cdr
from hil.ros.bag_formats import ROS1_MAGIC, beginning_of, has_a_bags_magic, mcap_header
from hil.ros.bag_writer import LIBRARY, METADATA_FILE, PROFILE, STORAGE_FILE

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

LARGEST_BAG = 10**10  # bytes
MOST_MESSAGES = 1_000_000  # on the topics that are read

_STORAGE_SUFFIXES = (".db3", ".mcap", ".zstd")
_OLD_TF = "tf/msg/tfMessage"  # ROS 1's name before tf2, for the same layout
_SHORTEN = "Make a smaller bag, with `ros2 bag convert` or `rosbag filter`."
_REPAIRS = {
    ".bag": "`rosbag reindex` repairs a bag whose recorder was killed.",
    ".mcap": "`mcap recover` repairs a file that is damaged, or whose recorder was killed.",
    ".db3": "The command `.recover` of sqlite3 saves what is left of a damaged file.",
}
_REINDEX = "`ros2 bag reindex` writes its metadata anew."
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Topic(NamedTuple):
    kind: str
    messages: int


@contextlib.contextmanager
def open_bag(path: Path) -> Iterator["Bag"]:
    """`path` is a `.bag`, a ROS 2 bag's folder or its metadata.yaml, or one `.mcap` or `.db3`."""
    path = path.parent if path.name == METADATA_FILE and path.is_file() else path
    _check_format(path)
    require_extra("ros2", "rosbags", f"reading the ROS bag {path.name}")
    from rosbags import rosbag1, rosbag2

    is_ros1 = path.is_file() and (path.suffix == ".bag" or beginning_of(path).startswith(ROS1_MAGIC))
    with _explaining_damage(path):
        reader = rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)
        reader.open()
    with contextlib.closing(reader):
        with _explaining_damage(path):
            bag = Bag(path, reader, _decode_ros1 if is_ros1 else cdr.decode)
        yield bag


class Bag:
    def __init__(self, path: Path, reader: Any, decode: Callable[[str, bytes], Any]) -> None:
        self.name = path.resolve().name if path.is_dir() else path.name
        header = mcap_header(path / STORAGE_FILE if path.is_dir() else path)
        self.is_an_export = header is not None and header.library == LIBRARY
        self.topics: dict[str, Topic] = {}
        """The topics that have messages. Their names begin with a slash, which ROS 1 may leave out."""
        self._path = path
        self._reader = reader
        self._decode = decode
        self._notes: dict[str, str] = {}
        for each in sorted(reader.connections, key=lambda each: each.topic):
            if each.msgcount:
                kind = cdr.TF if each.msgtype == _OLD_TF else each.msgtype
                earlier = self.topics.get(_topic_of(each), Topic(kind, 0))
                self.topics[_topic_of(each)] = Topic(earlier.kind, earlier.messages + each.msgcount)

    @property
    def notes(self) -> list[str]:
        """What was left out of the topics that have been read."""
        return list(self._notes.values())

    @property
    def contents(self) -> str:
        """The bag's topics and their types, for an error message."""
        described = (f"{name} ({topic.kind.rpartition('/')[2]})" for name, topic in self.topics.items())
        return listed(described) or "no messages"

    def note(self, text: str) -> None:
        self._notes[text] = text

    def topics_of(self, *kinds: str) -> list[str]:
        return [name for name, topic in self.topics.items() if topic.kind in kinds]

    def read(self, topics: Collection[str], take: Callable[[str, float, Any], None]) -> None:
        """Call `take` with each message's topic, the time at which it was received, and the message itself.

        A message that cannot be decoded, or for which `take` raises ValueError, is counted and dropped.
        """
        count = sum(self.topics[topic].messages for topic in topics)
        if count > MOST_MESSAGES:
            problem = f"{self.name} has {count:,} messages on {listed(topics)}, and the limit is {MOST_MESSAGES:,}"
            raise InputError(f"{problem}. {_SHORTEN}")
        found: Counter[str] = Counter()
        dropped: Counter[str] = Counter()
        reasons: dict[str, str] = {}
        for topic, received, data in self._messages(topics):
            found[topic] += 1
            try:
                take(topic, received, self._decode(self.topics[topic].kind, data))
            except ValueError as error:
                if data.startswith(_ZSTD_MAGIC) and self._path.is_file():  # Only the metadata tells of compression.
                    raise InputError(f"the messages in {self.name} are compressed. Name the bag's folder.") from None
                dropped[topic] += 1
                reasons.setdefault(topic, str(error))
        for topic in topics:
            self._account_for(topic, found[topic], dropped[topic], reasons.get(topic, ""))

    def _account_for(self, topic: str, found: int, dropped: int, reason: str) -> None:
        count = self.topics[topic].messages
        if found < count:
            problem = (
                f"{self.name} lists {counted(count, 'message')} on {topic}, but {counted(found, 'was', 'were')} found"
            )
            raise InputError(f"{problem}. {_repair_of(self._path)}")
        if dropped == found:
            raise InputError(f"every message on {topic} in {self.name} is malformed. The first is {reason}.")
        if dropped:
            self._notes[topic] = f"malformed messages on {topic} were left out ({dropped:,} in all), such as {reason}"

    def _messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, bytes]]:
        connections = [each for each in self._reader.connections if _topic_of(each) in topics]
        if not connections:  # To the reader, no connection means all.
            return
        with _explaining_damage(self._path):
            for connection, received_ns, data in self._reader.messages(connections):
                # In a damaged database, either value can have any type.
                yield _topic_of(connection), received_ns / 1e9, memoryview(data).tobytes()


def _topic_of(connection: Any) -> str:
    return f"/{connection.topic.removeprefix('/')}"


def _check_format(path: Path) -> None:
    try:
        files = [each for each in path.iterdir() if each.suffix in _STORAGE_SUFFIXES] if path.is_dir() else [path]
        size = sum(file.stat().st_size for file in files)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if path.is_dir() and not (path / METADATA_FILE).is_file():
        remedy = "Name the file itself, or run `ros2 bag reindex` if its recorder was killed."
        raise InputError(f"{path} is a folder without {METADATA_FILE}, so it is no ROS 2 bag. {remedy}")
    if size > LARGEST_BAG:
        raise InputError(f"{path.name} has {size:,} bytes, and the limit is {LARGEST_BAG:,}. {_SHORTEN}")
    if path.suffix == ".zstd":
        raise InputError(f"{path.name} is a compressed part of a bag. Name the bag's folder.")
    if not has_a_bags_magic(path) and (found := format_of(beginning_of(path))):
        raise InputError(f"{path.name} is {found}, not a ROS bag.")
    header = mcap_header(path)
    if header is not None and header.profile == "hil":
        remedy = f"Make one of it: hil export {path.name} --rosbag FOLDER"
        raise InputError(f"{path.name} is a recording made by hil, and no ROS bag. {remedy}")
    if header is not None and header.profile != PROFILE:
        raise InputError(f"{path.name} is an MCAP file, but no ROS 2 bag: its profile is '{header.profile}'.")


@contextlib.contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # For a damaged file, rosbags passes on whatever its parsers and decompressors raise.
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(f"{path.name} cannot be read as a ROS bag ({cause}). {_repair_of(path)}") from None


def _repair_of(path: Path) -> str:
    if not path.is_dir():
        return _REPAIRS.get(path.suffix, _REPAIRS[".bag"])
    repairs = [repair for suffix, repair in _REPAIRS.items() if any(path.glob(f"*{suffix}*"))]
    return " ".join([_REINDEX, *repairs])


def _decode_ros1(kind: str, data: bytes) -> Any:
    from rosbags.serde import SerdeError

    try:
        return ros1_typestore().deserialize_ros1(data, kind)
    except SerdeError:
        raise ValueError(f"not a whole {kind}") from None


@functools.cache
def ros1_typestore() -> "Typestore":
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", cdr.TF))
    return store

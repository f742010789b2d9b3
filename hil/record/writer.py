"""Writes a recording. Each stream is a channel, whose messages are the packets as they were sent."""

import contextlib
import threading
from pathlib import Path

from mcap.writer import Writer

from hil.core.errors import HilError, InputError
from hil.core.messages import Frame, Message
from hil.core.scene import SceneBuilder
from hil.core.time import SECOND
from hil.record.header import CLIP_TOPIC, HEADER_TOPIC, PROFILE, RESULT_TOPIC, Header
from hil.record.keyframe import KEYFRAME_TOPIC, encode_keyframe
from hil.record.schemas import schema_of
from hil.wire import topics

_FLUSH_INTERVAL = 0.5  # seconds; the most that is lost if the process is killed
_CHUNK_SPAN_NS = SECOND  # the most that a full disk loses of a run that is faster than real time
_FEWEST_IN_CHUNK = 10  # packets; with fewer, a run with long periods would write more index than content
_KEYFRAME_INTERVAL_NS = 5 * SECOND


class Recorder:
    def __init__(self, path: Path, header: Header, scene_builder: SceneBuilder, option: str = "--record") -> None:
        """Keyframes are taken from `scene_builder`. The caller adds each item to it, after writing that item."""
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("xb")
        except OSError as error:
            exists = isinstance(error, FileExistsError) and path.exists()
            cause = "it exists, and a recording is never overwritten" if exists else error.strerror
            instead = ", or --no-record" if option == "--record" else ""
            raise InputError(f"cannot record to {path}: {cause}. Choose another {option}{instead}.") from None
        self._scenario = header.scenario
        self._scene_builder = scene_builder
        self._writer = Writer(self._file)
        self._writer.start(PROFILE, f"hil {header.versions['hil']}")
        self._channels: dict[str, int] = {}
        self._latest_ns = 0
        self._keyframe_due_ns = _KEYFRAME_INTERVAL_NS + (0 if header.clip is None else header.clip.start_ns)
        self._chunk_start_ns = 0
        self._in_chunk = 0
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        """Runs while there is unflushed data, because in a paused or silent run no next packet triggers a flush."""
        self._failure: OSError | None = None
        self._append(HEADER_TOPIC, 0, header.model_dump_json().encode())
        self._flush()
        if self._failure is not None:
            self.discard()
            raise InputError(f"cannot record to {path}: {self._failure.strerror}. Choose another {option}.")

    def write(self, stream: str, payload: bytes, item: Frame | Message) -> None:
        """Raises `HilError` once a write to the disk has failed. What was written before can still be read."""
        if item.stamp_ns >= self._keyframe_due_ns and not topics.is_log(stream):
            self._keyframe_due_ns = item.stamp_ns + _KEYFRAME_INTERVAL_NS
            keyframe = encode_keyframe(self._scene_builder.minimal_items(), self._scenario)
            self._append(KEYFRAME_TOPIC, self._latest_ns, keyframe)
        self._append(stream, item.stamp_ns, payload)
        self._raise_failure()

    def write_clip_state(self, state: bytes) -> None:
        self._append(CLIP_TOPIC, 0, state)
        self._flush()  # A reader that does not need it then skips its chunk.

    def finish(self, result: bytes) -> None:
        self._append(RESULT_TOPIC, self._latest_ns, result)
        with self._lock:
            try:
                if self._failure is None:
                    self._writer.finish()  # type: ignore[no-untyped-call]
                    self._file.close()
            except OSError as error:
                self._failure = error
        self._close()
        self._raise_failure()

    def discard(self) -> None:
        """Delete the file. This is for a run that never started."""
        self._close()
        self.path.unlink(missing_ok=True)

    def _append(self, stream: str, stamp_ns: int, payload: bytes) -> None:
        with self._lock:
            if self._failure is not None:
                return
            self._latest_ns = max(self._latest_ns, stamp_ns)
            try:
                if self._latest_ns >= self._chunk_start_ns + _CHUNK_SPAN_NS and self._in_chunk >= _FEWEST_IN_CHUNK:
                    self._end_chunk()
                self._in_chunk += 1
                channel = self._channels.get(stream) or self._declare(stream)
                self._writer.add_message(channel, self._latest_ns, payload, publish_time=max(stamp_ns, 0))
            except OSError as error:
                self._failure = error
            if self._timer is None:
                self._timer = threading.Timer(_FLUSH_INTERVAL, self._flush)
                self._timer.start()

    def _declare(self, stream: str) -> int:
        if stream.startswith(f"{topics.MOVE}/"):
            encoding = "hil.frame"
            schema = 0  # In MCAP, 0 means no schema.
        else:
            encoding = "json"
            name, text = schema_of(stream)
            schema = self._writer.register_schema(name, "jsonschema", text)
        self._channels[stream] = self._writer.register_channel(stream, encoding, schema)
        return self._channels[stream]

    def _flush(self) -> None:
        with self._lock:
            self._stop_timer()
            try:
                if self._failure is None and not self._file.closed:
                    self._end_chunk()
            except OSError as error:
                self._failure = error

    def _end_chunk(self) -> None:
        self._chunk_start_ns = self._latest_ns
        self._in_chunk = 0
        self._writer.flush()  # type: ignore[no-untyped-call]

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._stop_timer()
            self._file.close()

    def _raise_failure(self) -> None:
        if self._failure is not None:
            self._close()
            raise HilError(f"cannot write the recording {self.path}: {self._failure.strerror}")

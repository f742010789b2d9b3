"""Writes a recording. Each stream is a channel, whose messages are the packets as they travelled."""

import contextlib
import json
import time
from pathlib import Path

from mcap.writer import Writer

from hil.core.errors import HilError, InputError
from hil.record.header import HEADER_TOPIC, PROFILE, RESULT_TOPIC, Header

_FLUSH_INTERVAL = 0.5  # seconds; what a kill can cost
_ANY_OBJECT = json.dumps({"type": "object"}).encode()


class Recorder:
    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("xb")
        except OSError as error:
            exists = isinstance(error, FileExistsError) and path.exists()
            cause = "it exists, and a recording is never overwritten" if exists else error.strerror
            raise InputError(f"cannot record to {path}: {cause}. Choose another --record, or --no-record.") from None
        self._writer = Writer(self._file)
        self._writer.start(PROFILE, f"hil {header.versions['hil']}")
        self._json_schema = self._writer.register_schema("hil.Message", "jsonschema", _ANY_OBJECT)
        self._channels: dict[str, int] = {}
        self._flushed_at = 0.0
        self._latest_ns = 0
        self.write(HEADER_TOPIC, 0, header.model_dump_json().encode())

    def write(self, stream: str, stamp_ns: int, payload: bytes) -> None:
        self._latest_ns = max(self._latest_ns, stamp_ns)
        try:
            if (channel := self._channels.get(stream)) is None:
                encoding, schema = ("hil.frame", 0) if stream.startswith("move/") else ("json", self._json_schema)
                channel = self._channels[stream] = self._writer.register_channel(stream, encoding, schema)
            self._writer.add_message(channel, log_time=self._latest_ns, publish_time=max(stamp_ns, 0), data=payload)
            if (now := time.monotonic()) - self._flushed_at > _FLUSH_INTERVAL:
                self._flushed_at = now
                self._writer.flush()  # type: ignore[no-untyped-call]
        except OSError as error:
            raise self._failure(error) from None

    def finish(self, result: bytes) -> None:
        self.write(RESULT_TOPIC, self._latest_ns, result)
        try:
            self._writer.finish()  # type: ignore[no-untyped-call]
            self._file.close()
        except OSError as error:
            raise self._failure(error) from None

    def discard(self) -> None:
        """For a run that never started."""
        with contextlib.suppress(OSError):
            self._file.close()
        self.path.unlink(missing_ok=True)

    def _failure(self, error: OSError) -> HilError:
        return HilError(f"cannot write the recording {self.path}: {error.strerror}")

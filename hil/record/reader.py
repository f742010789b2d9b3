"""Reads a recording in file order, which also works for one cut short. It never imports what the file names."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcap.records import Channel
from mcap.records import Message as McapMessage
from mcap.stream_reader import StreamReader
from pydantic import ValidationError

from hil.core.errors import InputError
from hil.core.messages import Frame, Message
from hil.record.header import FORMAT, HEADER_TOPIC, RESULT_TOPIC, Header
from hil.wire.codec import Garbage, decode


class Recording:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.damage: str | None = None
        """Set once reading has met the place where a file was cut short or corrupted."""
        self.result: dict[str, Any] | None = None
        """Set once reading has reached the end of a finished run."""
        stream, payload = next(self._packets(), ("", b""))
        try:
            version = json.loads(payload)["format"] if stream == HEADER_TOPIC else None
            if version is not None and version > FORMAT:
                raise InputError(f"{path} has format {version}, and this version reads up to {FORMAT}. Upgrade hil.")
            self.header = Header.model_validate_json(payload)
        except (ValidationError, ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a recording made by hil, or its beginning is damaged.") from None
        self.scenario = self.header.scenario

    def items(self, *families: str) -> Iterator[Frame | Message]:
        """The frames and messages of the streams that start with any of `families`, such as `move/` or `log/event`."""
        for stream, payload in self._packets():
            try:
                if stream == RESULT_TOPIC:
                    self.result = json.loads(payload)
                elif stream.startswith(families):
                    yield decode(stream, payload, self.scenario)[0]
            except (Garbage, json.JSONDecodeError) as error:
                raise InputError(f"{self.path} is corrupt: on {stream!r} it holds {error}.") from None

    def _packets(self) -> Iterator[tuple[str, bytes]]:
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}.") from None
        streams: dict[int, str] = {}
        latest_ns = 0
        with file:
            try:
                for record in StreamReader(file, validate_crcs=True).records:
                    if isinstance(record, Channel):
                        streams[record.id] = record.topic
                    elif isinstance(record, McapMessage):
                        latest_ns = record.log_time
                        yield streams[record.channel_id], record.data
            except Exception:  # mcap and its decompressors raise many kinds for bytes that are not what they expect.
                self.damage = f"{self.path} is cut short or damaged; it can be read up to {latest_ns / 1e9:g} s."

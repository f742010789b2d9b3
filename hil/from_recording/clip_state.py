"""What a clip holds so that it can be rerun: each host's state at its start, and which packets came from devices."""

from typing import ClassVar

from pydantic import ConfigDict

from hil.core.errors import InputError
from hil.record.reader import Recording
from hil.wire.codec import BadPacket
from hil.wire.control_message import ControlMessage
from hil.wire.host_records import StepLog

PacketName = tuple[int, str, int]
"""A host's number, a stream and a serial number."""


class SavedHost(ControlMessage):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    step_log: StepLog
    checkpoint: str
    serials: dict[str, int]
    """By stream, that of its next packet."""
    held: list[tuple[int, str, bytes]]
    """The packets that were on their way to it, each with the time of its arrival and its stream."""


class ClipState(ControlMessage):
    largest: ClassVar[int] = 2_000_000_000

    hosts: list[SavedHost]
    device_packets: list[PacketName]
    """A driver's state is in no checkpoint, so a rerun takes these as they are, and decodes no bytes."""

    @classmethod
    def of(cls, recording: Recording) -> "ClipState":
        try:
            return cls.decode(recording.clip_state())
        except BadPacket:
            raise InputError(f"{recording.path} is damaged: it lacks the state that its clip begins with.") from None

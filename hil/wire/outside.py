"""What an outside program sends in place of a back end, and its steps in lockstep. docs/wire-protocol.md has both."""

from typing import Any

from pydantic import BaseModel, JsonValue, ValidationError

from hil.core.messages import COMMAND, CONTROL, DOOR, Decision, Message, to_json
from hil.core.settings import Name, check_name
from hil.core.time import to_ns
from hil.models.participant.protocol import STEER
from hil.wire.codec import BadPacket

RESERVED_SUBJECTS = (COMMAND, CONTROL, DOOR, STEER)
LOG = "log"  # the subject under which a program sends a decision


class Heard(BaseModel):
    subject: str
    sender: str
    t: float
    seq: int
    to: str | None = None
    latched: bool = False
    body: JsonValue

    @classmethod
    def of(cls, message: Message) -> "Heard":
        fields = {"subject": message.subject, "sender": message.sender, "to": message.to, "latched": message.latched}
        return cls.model_validate({**fields, "t": message.t, "seq": message.sequence, "body": message.body})

    def as_message(self) -> Message:
        return Message(self.subject, self.sender, to_ns(self.t), self.seq, to_json(self.body), self.to, self.latched)


class ServiceStep(BaseModel):
    """Without `step`, it only says that the run is still there, or that it has ended."""

    step: int | None = None
    t: float = 0.0
    messages: list[Heard] = []
    end: bool = False


class ServiceAnswer(BaseModel):
    step: int
    hears: list[Name] | None = None
    """Only the first answer's counts. By default the program hears what its entry's own mind does."""
    messages: list[dict[str, Any]] = []
    """Each has `subject`, and the keys that `outside_item` reads."""

    @classmethod
    def decode(cls, payload: bytes) -> "ServiceAnswer":
        """Raises ValueError, with what is wrong."""
        try:
            return cls.model_validate_json(payload, strict=True)
        except ValidationError:
            raise ValueError("is not JSON with a whole number as `step`, and a list as `messages`") from None


def outside_item(subject: Any, fields: Any, sender: str, stamp_ns: int, sequence: int) -> Message | Decision:
    """The service message, or the decision, that a program's JSON stands for. Raises `BadPacket`."""
    if subject in RESERVED_SUBJECTS:
        raise BadPacket("an outside message on a reserved subject")
    try:
        match subject, fields:
            case _, {"body": body}:
                to = None if fields.get("to") is None else check_name(fields["to"])
                is_latched = fields.get("latched") is True
                return Message(check_name(subject), sender, stamp_ns, sequence, to_json(body), to, is_latched)
            case "log", {"stage": str(stage), "details": dict(details)}:
                to_json(fields)  # It raises if the record would be too large.
                return Decision(sender, stamp_ns, stage, to_json(details))
    except (ValueError, TypeError):
        raise BadPacket("an outside message that is oversized, or has NaN or a bad name") from None
    raise BadPacket("an outside message that is not JSON with a body")

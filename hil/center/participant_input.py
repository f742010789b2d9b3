"""The people who steer participants, from a display or with a tracker.

Like outside programs, they keep no simulation time. So the center stamps their input and sends it on as a service
message. It also keeps telling their participants the run's speed, which a step has no other way to know.
"""

from pydantic import BaseModel, ValidationError

from hil.core.errors import InputError, suggest
from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.time import SECOND
from hil.models.participant.protocol import (
    INPUT,
    NOTICE_LIFETIME,
    PERSON,
    STEER,
    SpeedNotice,
    participants,
    why_suspended,
)

_LARGEST_INPUT = 10_000  # bytes


class ParticipantInput:
    def __init__(self, scenario: Scenario) -> None:
        self._names = participants(scenario)
        self._sent = 0
        self._last_notice: tuple[float | None, int] = (None, 0)

    def to_message(self, name: str | None, payload: bytes, stamp_ns: int) -> Message:
        """The service message that a person's input stands for. Raises `InputError` if it stands for none."""
        if name not in self._names:
            raise InputError(f"'{name}' is not a participant. {suggest(name or '', self._names)}".strip())
        try:
            return self._message(INPUT.validate_json(payload[:_LARGEST_INPUT]), stamp_ns, name)
        except ValidationError:
            forms = "`walk`, `sidestep` and `turn` from -1 to 1; or `x`, `y` and `heading`; or `answer`"
            raise InputError(f"a participant takes {forms}.") from None

    def speed_notice(self, speed: float | None, now_ns: int) -> Message | None:
        """A notice of the speed, if one is due: at each change, and well before the last notice expires."""
        last_speed, last_ns = self._last_notice
        if speed is None or not self._names:
            return None
        if speed == last_speed and now_ns - last_ns < speed * NOTICE_LIFETIME / 8 * SECOND:
            return None
        self._last_notice = (speed, now_ns)
        return self._message(SpeedNotice(speed=speed), now_ns, None)

    def suspension_note(self, speed: float | None) -> str | None:
        """A note for the result, if the participants cannot act at this speed."""
        if not self._names or why_suspended(speed) is None:
            return None
        return f"{', '.join(map(repr, self._names))} stood suspended while the run was not at speed 1"

    def _message(self, body: BaseModel, stamp_ns: int, to: str | None) -> Message:
        self._sent += 1
        return Message(STEER, PERSON, stamp_ns, self._sent, body.model_dump_json().encode(), to)

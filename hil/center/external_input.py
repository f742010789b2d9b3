"""Brings into a run what comes from no host: the messages of outside programs and servers, and people's steering."""

import json
from collections.abc import Callable
from typing import Any

from hil.center.outside_programs import OutsidePrograms
from hil.center.participant_input import ParticipantInput
from hil.center.publisher import Publisher
from hil.center.run_log import RunLog
from hil.center.run_plan import RunPlan
from hil.center.scheduler import Scheduler
from hil.core.findings import Note
from hil.core.messages import Decision, Message
from hil.core.time import to_seconds
from hil.models.participant.protocol import why_suspended
from hil.wire.codec import encode_decision
from hil.wire.outside import outside_item
from hil.wire.topics import Log


class ExternalInput:
    """It stamps each input with the run's time, which `now_ns` gives."""

    def __init__(
        self, plan: RunPlan, scheduler: Scheduler, publisher: Publisher, log: RunLog, now_ns: Callable[[], int]
    ) -> None:
        self.programs = OutsidePrograms(() if scheduler.is_lockstep else plan.bench.unmapped_outside)
        self._participants = ParticipantInput(plan.scenario)
        self._scheduler = scheduler
        self._publisher = publisher
        self._log = log
        self._now_ns = now_ns

    def from_program(self, subject: str, sender: str, payload: bytes) -> None:
        """Raises `BadPacket`."""
        self._send_on(self.programs.to_item(subject, sender, payload, self._now_ns(), self._publisher.next_sequence))

    def from_server(self, server: str, subject: str, fields: dict[str, Any]) -> None:
        """For a server whose topics are mapped. Raises `BadPacket`."""
        self._send_on(outside_item(subject, fields, server, self._now_ns(), self._publisher.next_sequence))

    def from_person(self, participant: str | None, payload: bytes, is_running: bool) -> str | None:
        """Pass on a person's input, or return why it does not count now. Raises `InputError` if it never could."""
        message = self._participants.to_message(participant, payload, self._now_ns())
        if not is_running:
            return "the run is not under way"
        if self._scheduler.paused:
            return "the run is paused"
        if (reason := why_suspended(self._scheduler.speed)) is None:
            self._publisher.publish(message)
        return reason

    def inform_participants(self) -> None:
        speed = self._scheduler.speed
        if notice := self._participants.speed_notice(speed, self._now_ns()):
            self._publisher.publish(notice)
        if suspension := self._participants.suspension_note(speed):
            self._log.finding(Note(to_seconds(self._now_ns()), suspension))

    def _send_on(self, item: Message | Decision | None) -> None:
        if isinstance(item, Message):
            self._publisher.publish(item)
        elif item is not None:
            self._log.record(Log.DECISION, json.loads(encode_decision(item)))

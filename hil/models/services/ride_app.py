"""The bus company's app, for a participant. It is a `Rider` whose choices and walking are left to the person."""

from dataclasses import dataclass
from typing import Any, ClassVar

from hil.core.agent import Me
from hil.models.participant.protocol import APP, STEER, Answer, steering
from hil.models.services.protocol import BusReport, is_time_to_repeat, read
from hil.models.services.rider import Rider


class RideApp(Rider):
    hears = (*Rider.hears, STEER)
    transitions: ClassVar = {"offering": ("ordering",), **Rider.transitions}

    @dataclass
    class State(Rider.State):
        answer: str | None = None
        """The person's latest answer to a prompt that was being shown."""
        due: float | None = None
        """When the bus expects to be at the origin."""
        shown: dict[str, Any] | None = None

    def validate(self) -> None:
        super().validate()
        if self.waits_at:
            raise ValueError("the person walks to the stop. Leave out `waits_at`.")

    def step(self, state: State, me: Me) -> None:  # type: ignore[override]
        for sender, report in read(me, BusReport):
            if sender == self.bus:
                state.due = report.arrivals.get(self.origin)
        for _, content in steering(me.inbox):
            if isinstance(content, Answer) and content.answer in self._prompts(state, me):
                state.answer = content.answer
        if state.answer == "cancel":
            state.gives_up = me.t
        super().step(state, me)
        screen = {"text": self._text(state, me), "status": state.status, "prompts": self._prompts(state, me)}
        if screen != state.shown or is_time_to_repeat(me):
            me.send(APP, screen, latched=True)
            state.shown = screen

    def offering(self, state: State, me: Me) -> str | None:
        state.gives_up = me.t + self.patience
        return "ordering" if state.answer == "order" else None

    def boards(self, state: State, me: Me) -> bool:  # type: ignore[override]
        if not super().boards(state, me) and state.answer == "board":
            state.answer = None  # The answer must not apply to the next bus too.
        return state.answer == "board"

    def _prompts(self, state: State, me: Me) -> list[str]:
        if state.phase == "offering":
            return ["order"]
        if state.phase not in ("ordering", "waiting") or state.status not in (None, "accepted"):
            return []
        return ["board", "cancel"] if state.phase == "waiting" and super().boards(state, me) else ["cancel"]

    def _text(self, state: State, me: Me) -> str:
        ride = f"ride from {self.origin} to {self.destination}"
        if state.phase == "offering":
            return f"Order a {ride}?"
        if state.status != "accepted":
            return f"Your {ride}: {state.status or 'requested'}."
        if state.bus_stop == self.origin:
            return f"{self.bus} is waiting at {self.origin}."
        when = "" if state.due is None else f" in {max(state.due - me.t, 0):.0f} s"
        return f"Go to {self.origin}. {self.bus} will be there{when}."

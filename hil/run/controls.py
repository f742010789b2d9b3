"""The commands to a live run. `Run` has them, and so has what `connect` returns."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from hil.core.errors import HilError, InputError
from hil.wire.operator_protocol import Reply, Request, Speed, Status


class RunEnded(HilError):
    """The run has ended in order. A run that does not answer raises a plain `HilError`."""


class Controls(ABC):
    """Each command returns once every host has confirmed it, with the simulation time at which it takes effect.

    One that is refused raises `HilError`. `agent` names one agent or an entry; without it, the whole run is meant.
    """

    def status(self) -> Status:
        status = self.request("status").status
        assert status is not None
        return status

    def pause(self, agent: str | None = None) -> float:
        return self._command("pause", agent=agent)

    def resume(self, agent: str | None = None) -> float:
        return self._command("resume", agent=agent)

    def step(self, agent: str | None = None) -> float:
        """Let a paused run, or a paused agent, take one step."""
        return self._command("step", agent=agent)

    def advance(self, duration: float | str) -> float:
        """Let a paused run go on for this long, and pause again."""
        return self._command("advance", time=duration)

    def rewind(self, to: float | str) -> float:
        """Take a run without hardware back to an earlier time, at which it is then paused."""
        return self._command("rewind", time=to)

    def stop(self, agent: str | None = None) -> float:
        """End the run, whose verdict is then invalid; or take an agent out of it."""
        return self._command("stop", agent=agent)

    def set_speed(self, speed: Speed) -> float:
        return self._command("speed", speed=speed)

    def set_period(self, agent: str, period: float | str) -> float:
        return self._command("period", agent=agent, period=period)

    def arm(self, agent: str | None = None) -> float:
        return self._command("arm", agent=agent)

    def disarm(self, agent: str | None = None) -> float:
        return self._command("disarm", agent=agent)

    def place(self, agent: str, x: float, y: float, heading: float) -> float:
        """State where a real robot stands, after its odometry has lost count. It must be disarmed."""
        return self._command("place", agent=agent, goal=(x, y, heading))

    def go_to(self, agent: str, goal: Sequence[float] | str) -> float:
        """Send an agent to a point or a named place, as its mind could."""
        return self._command("go_to", agent=agent, goal=goal if isinstance(goal, str) else tuple(goal))

    def send(self, subject: str, body: object = None, *, to: str | None = None) -> float:
        """Send a service message, from `center`, to all who hear the subject or to one agent or entry among them."""
        return self._command("send", subject=subject, body=body, agent=to)

    def steer(self, participant: str, walk: float = 0.0, turn: float = 0.0, sidestep: float = 0.0) -> float:
        """Each is a share from -1 to 1, positive ahead or to the left. It holds for 0.5 s, and is not confirmed."""
        return self._command("steer", agent=participant, body={"walk": walk, "turn": turn, "sidestep": sidestep})

    def answer(self, participant: str, prompt: str) -> float:
        """Choose one of the prompts that a participant is shown."""
        return self._command("steer", agent=participant, body={"answer": prompt})

    def inject(self, fault: Mapping[str, object] | str) -> float:
        """Start a fault, written as an item of a scenario's `faults`."""
        return self._command("inject", fault=fault if isinstance(fault, str) else to_json(fault).decode())

    def request(self, command: str, **arguments: Any) -> Reply:
        try:
            request = Request.model_validate({"id": secrets.token_hex(8), "command": command, **arguments})
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}") from None
        reply = self._exchange(request)
        if reply.error is not None:
            raise InputError(reply.error)
        return reply

    def _command(self, command: str, **arguments: Any) -> float:
        return self.request(command, **arguments).at or 0.0

    @abstractmethod
    def _exchange(self, request: Request) -> Reply: ...

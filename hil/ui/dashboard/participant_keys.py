"""Steers a participant by keys. A terminal reports presses but not releases, so each press holds for a moment."""

import asyncio
import functools
import time
from collections.abc import Callable, Coroutine
from typing import Any

from hil.core.errors import HilError
from hil.core.scene import Scene
from hil.models.participant.protocol import participants
from hil.models.participant.view import participant_view, present_body
from hil.run.controls import Controls
from hil.ui.answer_guard import AnswerGuard
from hil.ui.dashboard.background import in_background
from hil.ui.dashboard.keys import Key, key_pair

# The seconds for which a press holds. For walking, this covers the delay before a held key starts to repeat.
# For turning it is short, so that one tap makes a small turn.
_HOLD_SECONDS = {"walk": 0.55, "sidestep": 0.25, "turn": 0.15}
_INTERVAL = 0.05  # seconds between steering commands


class ParticipantKeys:
    def __init__(
        self,
        controls: Controls,
        scene: Scene,
        start_task: Callable[[Coroutine[Any, Any, None]], object],
        show_error: Callable[[str], None],
    ) -> None:
        self._controls = controls
        self._start_task = start_task
        self._show_error = show_error
        self._names = participants(scene.scenario)
        self._presses: dict[str, tuple[float, float]] = {}
        """By motion: its share of full speed, and the time until which the press holds."""
        self._is_sending = False
        self._guard = AnswerGuard()
        self.name = next((name for name in self._names if name in scene), self._names[0])
        self.update(scene)

    def update(self, scene: Scene) -> None:
        self.name = present_body(scene, self.name)
        self.participant_view = participant_view(scene, self.name)
        self._guard.show(self.participant_view.prompts)

    def choose(self, name: str | None) -> None:
        if name is not None and name in self._names:
            self.name = name

    def keys(self) -> list[Key]:
        def press(motion: str, more: str, less: str) -> dict[str, Callable[[], object]]:
            return key_pair(functools.partial(self._press, motion), less, more)

        prompts = enumerate(self.participant_view.prompts[:9], start=1)
        answers = {str(number): functools.partial(self._answer, prompt) for number, prompt in prompts}
        return [
            Key("↑ ↓", "Walk on, or back", press("walk", "up", "down"), "walk"),
            Key("← →", "Turn", press("turn", "left", "right"), "turn"),
            Key("shift ← →", "Step aside", press("sidestep", "shift+left", "shift+right")),
            Key("1…9", "Answer a prompt", answers),
        ]

    def _press(self, motion: str, share: float) -> None:
        if motion != "walk" and (walk := self._shares().get("walk")):  # Only the latest key repeats.
            self._press("walk", walk)
        self._presses[motion] = (share, time.monotonic() + _HOLD_SECONDS[motion])
        if not self._is_sending:
            self._is_sending = True
            self._start_task(self._send(self._shares()))

    def _shares(self) -> dict[str, float]:
        return {motion: share for motion, (share, until) in self._presses.items() if time.monotonic() < until}

    async def _send(self, shares: dict[str, float]) -> None:
        """Send commands until one of them says to stand still. Then send none, as someone else may be steering."""
        while await self._try(functools.partial(self._controls.steer, self.name, **shares)):
            if shares:
                await asyncio.sleep(_INTERVAL)
            elif not self._shares():
                break
            shares = self._shares()
        self._is_sending = False

    def _answer(self, prompt: str) -> None:
        async def task() -> None:
            await self._try(lambda: self._controls.answer(self.name, prompt))

        if self._guard.accept():
            self._start_task(task())

    async def _try(self, command: Callable[[], float]) -> bool:
        try:
            await in_background(command)
        except HilError as error:
            self._show_error(str(error))
            return False
        return True

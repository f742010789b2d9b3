"""Steers a participant by keys. A terminal tells of presses and not of releases, so each press holds for a moment."""

import asyncio
import functools
import time
from collections.abc import Callable, Coroutine
from typing import Any

from hil.core.errors import HilError
from hil.core.scene import Scene
from hil.models.participant.outlook import outlook
from hil.models.participant.protocol import participants
from hil.run.controls import Controls
from hil.ui.dashboard.keys import Key
from hil.ui.dashboard.steering import in_background

# Seconds. Walking bridges the wait before a held key repeats; turning is brief, so that a tap is a small turn.
_HOLDS = {"walk": 0.55, "sidestep": 0.25, "turn": 0.15}
_INTERVAL = 0.05


class Walker:
    def __init__(
        self,
        controls: Controls,
        scene: Scene,
        start: Callable[[Coroutine[Any, Any, None]], object],
        complain: Callable[[str], None],
    ) -> None:
        self._controls, self._start, self._complain = controls, start, complain
        self._names = participants(scene.scenario)
        self._presses: dict[str, tuple[float, float]] = {}
        """By motion: its share, and until when that holds."""
        self._is_sending = False
        self.name = self._names[0]
        self.update(scene)

    def update(self, scene: Scene) -> None:
        """One who boards a bus leaves the world, and comes back as another participant."""
        if self.name not in scene:
            self.name = next((name for name in self._names if name in scene), self.name)
        self.outlook = outlook(scene, self.name)

    def choose(self, name: str | None) -> None:
        if name is not None and name in self._names:
            self.name = name

    def keys(self) -> list[Key]:
        def press(motion: str, more: str, less: str) -> dict[str, Callable[[], None]]:
            return {more: lambda: self._press(motion, 1), less: lambda: self._press(motion, -1)}

        prompts = enumerate(self.outlook.prompts[:9], start=1)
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
        self._presses[motion] = (share, time.monotonic() + _HOLDS[motion])
        if not self._is_sending:
            self._is_sending = True
            self._start(self._send(self._shares()))

    def _shares(self) -> dict[str, float]:
        return {motion: share for motion, (share, until) in self._presses.items() if time.monotonic() < until}

    async def _send(self, shares: dict[str, float]) -> None:
        """Until it has said to stand. Then it is silent, as someone else may be steering."""
        while await self._try(functools.partial(self._controls.steer, self.name, **shares)):
            if shares:
                await asyncio.sleep(_INTERVAL)
            elif not self._shares():
                break
            shares = self._shares()
        self._is_sending = False

    def _answer(self, prompt: str) -> None:
        async def see_through() -> None:
            await self._try(lambda: self._controls.answer(self.name, prompt))

        self._start(see_through())

    async def _try(self, command: Callable[[], float]) -> bool:
        try:
            await in_background(command)
        except HilError as error:
            self._complain(str(error))
            return False
        return True

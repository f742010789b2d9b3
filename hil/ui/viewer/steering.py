"""The part of the panel in which a person controls the participant: its app text, its prompts and its keys."""

import functools
import time
from collections.abc import Callable
from typing import Literal

import numpy as np
from viser import GuiApi

from hil.core.errors import HilError
from hil.models.participant.view import ParticipantView
from hil.run.controls import Controls
from hil.ui.viewer.keyboard import add_key
from hil.ui.viewer.prompts import Prompts
from hil.ui.viewer.text import alert, lines

Key = Literal["W", "S", "A", "D", "Q", "E", "X"]

_MOTIONS: dict[Key, tuple[str, tuple[int, int, int]]] = {  # walk, turn, sidestep
    "W": ("Walk", (1, 0, 0)),
    "S": ("Walk back", (-1, 0, 0)),
    "A": ("Turn left", (0, 1, 0)),
    "D": ("Turn right", (0, -1, 0)),
    "Q": ("Step left", (0, 0, 1)),
    "E": ("Step right", (0, 0, -1)),
    "X": ("Stand still", (0, 0, 0)),
}
_HELP = "Walk with W A S D or the arrows. Q and E step aside, and 1 to 9 answer the prompts."
_HOLD_SECONDS = 0.35  # seconds for which a key counts as held, unless the tab repeats it
_MOST_SEEN = 5


class Steering:
    """Without controls, as for a recording, the panel is read-only."""

    def __init__(self, gui: GuiApi, controls: Controls | None) -> None:
        self._controls = controls
        self._held: dict[Key, float] = {}
        self._was_moving = False
        self._refusal = ""
        self._folder = gui.add_folder("Participant", visible=False)
        with self._folder:
            self._app = gui.add_html("", order=0)
            self._sight = gui.add_html("", order=2)
        self._prompts = Prompts(gui, self._folder, has_keys=controls is not None)
        # While this is in the page, keys.js takes the walking keys.
        self._help = gui.add_html(f"<div data-steering>{lines(_HELP)}</div>", visible=False)
        keys = _MOTIONS if controls is not None else {}
        self._commands = [add_key(gui, key, _MOTIONS[key][0], functools.partial(self._press, key)) for key in keys]

    def show(self, name: str, seen: ParticipantView | None, may_walk: bool, is_running: bool) -> bool:
        """`seen` is None for an agent that is not a participant. Returns whether the person is moving."""
        self._folder.visible = seen is not None
        is_steering = self._controls is not None and seen is not None and may_walk
        self._help.visible = is_steering
        for command in self._commands:
            command.disabled = not is_steering
        if seen is not None:
            suspension = alert(f"Suspended: {seen.suspended}.") if seen.suspended else ""
            self._app.content = suspension + lines(seen.app)
            self._sight.content = alert(self._refusal if is_running and not suspension else "") + _describe_sight(seen)
        answer = self._prompts.show(seen.prompts if seen else [], is_running and self._controls is not None)
        if self._controls is None or not is_running:
            return False
        held = [_MOTIONS[key][1] for key, at in self._held.items() if time.monotonic() - at < _HOLD_SECONDS]
        if answer is not None:
            self._send(functools.partial(self._controls.answer, name, answer))
        if seen is not None and (held or self._was_moving):  # An idle tab leaves the steering to other sources.
            self._send(functools.partial(self._controls.steer, name, *np.sum([(0, 0, 0), *held], axis=0).tolist()))
        self._was_moving = bool(held)
        return self._was_moving

    def _press(self, key: Key) -> None:
        self._held = {} if key == "X" else self._held | {key: time.monotonic()}

    def _send(self, command: Callable[[], float]) -> None:
        try:
            command()
            self._refusal = ""
        except HilError as error:
            self._refusal = f"The last input was refused: {error}"


def _describe_sight(seen: ParticipantView) -> str:
    nearest = ", ".join(f"{other['id']} {other['distance']:.1f} m" for other in seen.sees[:_MOST_SEEN])
    more = f" and {len(seen.sees) - _MOST_SEEN} more" if len(seen.sees) > _MOST_SEEN else ""
    return lines(f"Sees {nearest or 'nobody'}{more}." if seen.is_in_the_world else "")

"""The part of the panel in which a person controls the participant: its app text, its prompts and its keys."""

import contextlib
import html
import time
from importlib.resources import files
from typing import Literal

import numpy as np
from viser import CommandHandle, GuiApi, GuiButtonHandle

from hil.core.errors import HilError
from hil.models.participant.view import ParticipantView
from hil.run.controls import Controls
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
_HELP = "Walk with W A S D or the arrows. Q and E step aside."
_HOLD_SECONDS = 0.35  # seconds for which a key counts as held, unless the tab repeats it
_MOST_SEEN = 5


class Steering:
    """Without controls, as for a recording, the panel is read-only."""

    def __init__(self, gui: GuiApi, controls: Controls | None) -> None:
        self._gui = gui
        self._controls = controls
        self._name = ""
        self._held: dict[Key, float] = {}
        self._was_moving = False
        self._buttons: list[GuiButtonHandle] = []
        self._folder = gui.add_folder("Participant", visible=False)
        with self._folder:
            self._app = gui.add_html("", order=0)
            self._sight = gui.add_html("", order=2)
        # The iframe is outside the folder, in which buttons are added and removed.
        # An iframe that is moved reloads, and forgets which keys are held.
        script = f"<script>{files(__package__).joinpath('keys.js').read_text()}</script>"
        iframe = f'<iframe hidden srcdoc="{html.escape(script)}"></iframe>'
        self._keys = gui.add_html(lines(_HELP) + iframe, visible=False)
        self._commands = [self._add_command(key) for key in _MOTIONS]

    def show(self, name: str, participant_view: ParticipantView | None, is_first_person: bool) -> bool:
        """`participant_view` is None for an agent that is not a participant. Returns whether the person is moving."""
        self._name = name
        self._folder.visible = participant_view is not None
        is_steering = self._controls is not None and participant_view is not None and is_first_person
        self._keys.visible = is_steering
        for command in self._commands:
            command.disabled = not is_steering
        if participant_view is not None:
            seen = ", ".join(f"{other['id']} {other['distance']:.1f} m" for other in participant_view.sees[:_MOST_SEEN])
            more = (
                f" and {len(participant_view.sees) - _MOST_SEEN} more"
                if len(participant_view.sees) > _MOST_SEEN
                else ""
            )
            suspension = alert(f"Suspended: {participant_view.suspended}.") if participant_view.suspended else ""
            self._app.content = suspension + lines(participant_view.app)
            self._sight.content = lines(f"Sees {seen or 'nobody'}{more}." if participant_view.is_in_the_world else "")
            self._show_prompts(participant_view.prompts)
        return self._steer()

    def _add_command(self, key: Key) -> CommandHandle:
        async def press(_: object) -> None:  # A coroutine runs on the event loop, so keys keep their order.
            self._held = {} if key == "X" else self._held | {key: time.monotonic()}

        command = self._gui.add_command(_MOTIONS[key][0], hotkey=key, disabled=True)
        command.on_trigger(press)
        return command

    def _steer(self) -> bool:
        """An idle tab sends nothing, as the person may be steering from elsewhere."""
        held = [_MOTIONS[key][1] for key, at in self._held.items() if time.monotonic() - at < _HOLD_SECONDS]
        if self._controls is not None and (held or self._was_moving):
            with contextlib.suppress(HilError):  # The panel says that the run is paused, suspended or lost.
                self._controls.steer(self._name, *np.sum([(0, 0, 0), *held], axis=0).tolist())
        self._was_moving = bool(held)
        return self._was_moving

    def _show_prompts(self, prompts: list[str]) -> None:
        if prompts == [button.label for button in self._buttons]:
            return
        for button in self._buttons:
            button.remove()
        with self._folder:
            self._buttons = [self._gui.add_button(each, order=1, disabled=self._controls is None) for each in prompts]
        for button in self._buttons:
            button.on_click(lambda event: self._answer(event.target.label))

    def _answer(self, prompt: str) -> None:
        assert self._controls is not None
        with contextlib.suppress(HilError):  # The panel says why, and the prompt stays visible.
            self._controls.answer(self._name, prompt)

"""The buttons with which a person answers a participant's prompts."""

import functools
import time

from viser import GuiApi, GuiButtonHandle, GuiFolderHandle
from viser._messages import HotkeyKey

from hil.ui.viewer.keyboard import add_key

_DIGITS: tuple[HotkeyKey, ...] = ("1", "2", "3", "4", "5", "6", "7", "8", "9")
_SETTLING = 1.0  # seconds; longer than a double click


class Prompts:
    """A button is disabled for a moment after an answer, and after it has taken the place of another.

    Otherwise the second click on `order` would land on `cancel`, and so would a late click on `board`.
    """

    def __init__(self, gui: GuiApi, folder: GuiFolderHandle, has_keys: bool) -> None:
        self._gui = gui
        self._folder = folder
        self._buttons: list[GuiButtonHandle] = []
        self._enabled_at = 0.0
        self._answer: str | None = None
        for number, digit in enumerate(_DIGITS if has_keys else ()):
            add_key(gui, digit, f"Answer prompt {digit}", functools.partial(self._press_number, number))

    def show(self, prompts: list[str], can_answer: bool) -> str | None:
        """Returns the prompt that was chosen since the last call, if any."""
        answer = self._answer
        if answer is not None:
            self._answer = None
        shown = [button.label for button in self._buttons]
        if prompts != shown:
            if prompts[: len(shown)] != shown:
                self._enabled_at = time.monotonic() + _SETTLING
            self._replace_buttons(prompts)
        for button in self._buttons:
            button.disabled = not can_answer or time.monotonic() < self._enabled_at
        return answer

    def _replace_buttons(self, prompts: list[str]) -> None:
        for button in self._buttons:
            button.remove()
        with self._folder:
            self._buttons = [self._add_button(prompt) for prompt in prompts]

    def _add_button(self, prompt: str) -> GuiButtonHandle:
        async def click(_: object) -> None:  # A coroutine runs on the event loop, so two clicks cannot race.
            self._press(button)

        button = self._gui.add_button(prompt, order=1, disabled=True)
        button.on_click(click)
        return button

    def _press_number(self, number: int) -> None:
        for button in self._buttons[number : number + 1]:
            self._press(button)

    def _press(self, button: GuiButtonHandle) -> None:
        if not button.disabled and time.monotonic() >= self._enabled_at:
            self._enabled_at = time.monotonic() + _SETTLING
            self._answer = button.label

"""The buttons with which a person answers a participant's prompts."""

import functools

from viser import GuiApi, GuiButtonHandle, GuiFolderHandle
from viser._messages import HotkeyKey

from hil.ui.answer_guard import AnswerGuard
from hil.ui.viewer.keyboard import add_key

_DIGITS: tuple[HotkeyKey, ...] = ("1", "2", "3", "4", "5", "6", "7", "8", "9")


class Prompts:
    def __init__(self, gui: GuiApi, folder: GuiFolderHandle, has_keys: bool) -> None:
        self._gui = gui
        self._folder = folder
        self._buttons: list[GuiButtonHandle] = []
        self._guard = AnswerGuard()
        self._answer: str | None = None
        for number, digit in enumerate(_DIGITS if has_keys else ()):
            add_key(gui, digit, f"Answer prompt {digit}", functools.partial(self._press_number, number))

    def show(self, prompts: list[str], can_answer: bool) -> str | None:
        """Returns the prompt that was chosen since the last call, if any."""
        answer = self._answer
        if answer is not None:
            self._answer = None
        self._guard.show(prompts)
        if prompts != [button.label for button in self._buttons]:
            self._replace_buttons(prompts)
        for button in self._buttons:
            button.disabled = not (can_answer and self._guard.is_open)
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
        if not button.disabled and self._guard.accept():
            self._answer = button.label

"""Keeps a press that was meant for one of a participant's prompts from answering another."""

import time

_SETTLING = 1.0  # seconds; longer than a double click


class AnswerGuard:
    """No answer is taken for a moment after an answer, or after a prompt has taken the place of another.

    Otherwise the second press of `order` would land on `cancel`, and so would a late press of `board`.
    """

    def __init__(self) -> None:
        self._prompts: list[str] = []
        self._open_at = 0.0

    @property
    def is_open(self) -> bool:
        return time.monotonic() >= self._open_at

    def show(self, prompts: list[str]) -> None:
        if prompts[: len(self._prompts)] != self._prompts:
            self._close()
        self._prompts = prompts

    def accept(self) -> bool:
        """Whether a press counts as an answer."""
        was_open = self.is_open
        if was_open:
            self._close()
        return was_open

    def _close(self) -> None:
        self._open_at = time.monotonic() + _SETTLING

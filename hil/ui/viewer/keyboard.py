"""A tab's keys. Each is also a command in viser's palette, which Ctrl-K opens."""

import html
from collections.abc import Callable
from importlib.resources import files

from viser import CommandHandle, GuiApi
from viser._messages import HotkeyKey


def add_script(gui: GuiApi) -> None:
    """The script goes first in the panel. An iframe that is moved reloads, and forgets which keys are held."""
    script = f"<script>{files(__package__).joinpath('keys.js').read_text()}</script>"
    gui.add_html(f'<iframe hidden srcdoc="{html.escape(script)}"></iframe>')


def add_key(gui: GuiApi, key: HotkeyKey, label: str, action: Callable[[], object]) -> CommandHandle:
    """The action must not block. It runs on viser's event loop, so that keys keep their order."""

    async def press(_: object) -> None:
        action()

    command = gui.add_command(label, hotkey=key)
    command.on_trigger(press)
    return command

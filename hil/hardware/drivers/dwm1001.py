"""The shell of a Qorvo (Decawave) DWM1001 with the stock PANS firmware, on a tag or on a listener.

The command that starts the stream of positions also stops it, and a stream without a fix may be silent. So the driver
listens first and leaves a streaming module alone. A silent one it resets, after which the stream is known to be off.
"""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from hil.hardware.driver import Driver, Packet, SerialSettings
from hil.hardware.lines import Lines
from hil.hardware.readings import Alive, Pose, Reading

PROMPT = b"dwm> "

_FIRST_LISTEN = 1.2  # seconds
_REBOOT = 1.0
_PROMPT_TIMEOUT = 2.0
_PATIENCE = 5.0  # seconds that a module may be stale before it is reset; it needs some to join its network

_ID = r"[0-9A-Fa-f]{4}"
_NUMBER = r"(?:-?[0-9]{1,5}(?:\.[0-9]{1,9})?|-?nan)"
_SOLUTION = rf"(?P<position>{_NUMBER},{_NUMBER},{_NUMBER}),(?:100|[0-9]{{1,2}})"
_ANCHOR = rf",AN[0-9]+,{_ID}(?:,{_NUMBER}){{4}}"
_LAYOUTS = (
    re.compile(rf"POS,{_SOLUTION}"),
    re.compile(rf"POS,[0-9]+,(?P<tag>{_ID}),{_SOLUTION},x[0-9A-Fa-f]{{2}}"),
    *(re.compile(rf"DIST,{anchors}(?:{_ANCHOR}){{{anchors}}}(?:,POS,{_SOLUTION})?") for anchors in range(16)),
)
_REPORT = re.compile(r"(?:POS|DIST),.*", re.DOTALL)
_SHELL_TALK = re.compile(r"(dwm>|le[pc]|\s)*")


def _tag(tag: str) -> str:
    if not re.fullmatch(_ID, tag):
        raise ValueError(f"'{tag}' is not four hexadecimal digits. Quote the id, as in \"0E15\", to keep it as text.")
    return tag.upper()


class Dwm1001Settings(SerialSettings):
    tag: Annotated[str, AfterValidator(_tag)] | None = None
    """The tag to follow among those that a listener reports. By default the first that it hears."""


class Dwm1001(Driver[Dwm1001Settings]):
    Settings = Dwm1001Settings
    fake = "hil.hardware.fakes.dwm1001:FakeDwm1001"

    def __init__(self, settings: Dwm1001Settings) -> None:
        super().__init__(settings)
        self._tag = settings.tag
        self._is_choice_settled = settings.tag is not None
        self._lines, self._tail = Lines(), b""
        self._state: Literal["listening", "rebooting", "entering"] = "listening"
        self._deadline = math.inf

    def opened(self, now: float) -> None:
        self._lines, self._tail = Lines(), b""
        self._state, self._deadline = "listening", now + _FIRST_LISTEN

    def tick(self, now: float) -> None:
        if now < self._deadline:
            return
        if self._state == "rebooting":
            self._state, self._deadline, self._tail = "entering", now + _PROMPT_TIMEOUT, b""
            self.write(b"\r\r")
            return
        if self._state == "entering":
            self.reject("its shell gave no prompt")
        self._state, self._deadline = "rebooting", now + _REBOOT
        self.write(b"\rreset\r")  # The first CR ends whatever an earlier process left half typed.

    def received(self, packet: Packet, now: float) -> list[Reading]:
        lines = self._lines.feed(packet.data)
        readings = [reading for line in lines for reading in self._read(line.decode("latin-1"), now)]
        recent = self._tail + packet.data  # No line end follows the prompt.
        self._tail = recent[-len(PROMPT) :]
        if self._state == "entering" and PROMPT in recent:
            self.write(b"lep\r")
            self._listen(now)
        return readings

    def _listen(self, now: float) -> None:
        self._state, self._deadline = "listening", now + self.settings.stale_after + _PATIENCE

    def _read(self, line: str, now: float) -> list[Reading]:
        before = _REPORT.sub("", line)
        if self._state == "listening" and not _SHELL_TALK.fullmatch(before):  # At other times it is the banner.
            self.reject(f"unexpected text {before[:40]!a}")
        if not (report := line.removeprefix(before)):
            return []
        # There is no checksum, so only its layout gives away a line that is spliced from two.
        found = next(filter(None, (layout.fullmatch(report) for layout in _LAYOUTS)), None)
        if found is None:
            return self.reject(f"a damaged line {report[:60]!a}")
        if self._state == "listening":
            self._listen(now)
        if (tag := found.groupdict().get("tag")) and not self._follows(tag.upper()):
            return [Alive(f"it hears tag {tag}")]
        if found["position"] is None or "nan" in found["position"]:
            return [Alive("no fix")]
        x, y, z = map(float, found["position"].split(","))
        return [Pose(x, y, z=z)]

    def _follows(self, tag: str) -> bool:
        self._tag = self._tag or tag
        if tag != self._tag and not self._is_choice_settled:
            self._is_choice_settled = True
            self.alerts.append(f"it follows tag {self._tag}, but also hears {tag}. Name the right one with `tag`")
        return tag == self._tag

"""The shell of a Qorvo (Decawave) DWM1001 with the stock PANS firmware, on a tag or on a listener.

The command that starts the stream of positions also stops it, and a stream without a fix may be silent. So the driver
listens first, and sends nothing to a module that is streaming. It resets a silent module, because the stream is known
to be off after a reset. The driver changes no stored setting. If a tag reports too seldom, the driver tells the
operator how to change that.
"""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from hil.hardware.driver import Driver, Packet
from hil.hardware.parsing.lines import Lines
from hil.hardware.readings import Alive, Pose, Reading
from hil.hardware.settings import SerialSettings

PROMPT = b"dwm> "

_State = Literal["listening", "rebooting", "waking", "entering", "asking"]

_FIRST_LISTEN = 1.2  # seconds
_WAITS: dict[_State, float] = {"rebooting": 1.0, "waking": 0.05, "entering": 2.0, "asking": 0.3}
_RESET_DELAY = 5.0  # seconds that a module may be stale before it is reset. It needs time to join its network.
_FACTORY_INTERVAL = 10.0  # seconds between the reports of a tag at rest
_REMEDY = "Type `aurs 1 1` in the tag's shell for ten reports a second"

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
_SHELL_OUTPUT = re.compile(r"(dwm>|le[pc]|si|\s)*(\[[0-9.]+ INF\].*)?")
_ACTIVE_TAG = re.compile(r"mode: tn \(act")
_RATES = re.compile(r"stat_det=([01]).* upd_rate_norm=([0-9]{1,3}) upd_rate_stat=([0-9]{1,3})")


def _tag(tag: str) -> str:
    if not re.fullmatch(_ID, tag):
        raise ValueError(f"'{tag}' is not four hexadecimal digits. Quote the id, as in \"0E15\", to keep it as text.")
    return tag.upper()


class Dwm1001Settings(SerialSettings):
    tag: Annotated[str, AfterValidator(_tag)] | None = None
    """The tag to follow, of the tags that a listener reports. It is optional if there is only one tag."""


class Dwm1001(Driver[Dwm1001Settings]):
    Settings = Dwm1001Settings
    fake = "hil.hardware.fakes.dwm1001:FakeDwm1001"

    def __init__(self, settings: Dwm1001Settings) -> None:
        super().__init__(settings)
        self._tag = settings.tag
        self._other_tag: str | None = None
        self._lines = Lines()
        self._last_bytes = b""
        self._state: _State = "listening"
        self._deadline = math.inf
        self._is_active_tag = False
        self._slow_interval: float | None = None
        """The seconds between the tag's reports. None unless that interval is known to be too long."""
        self._may_be_slow = False
        self._reported_at: float | None = None
        self._gap = math.inf
        self._stale_at = math.inf
        self.startup_time += settings.stale_after

    def opened(self, now: float) -> None:
        self._lines = Lines()
        self._last_bytes = b""
        self._state = "listening"
        self._deadline = now + _FIRST_LISTEN
        self._reported_at = None

    def tick(self, now: float) -> None:
        self._update_availability(now)
        if now < self._deadline:
            return
        if self._state == "rebooting":
            self._begin("waking", b"\r", now)  # In low-power mode, the first byte only wakes the module.
        elif self._state == "waking":
            self._begin("entering", b"\r\r", now)
        elif self._state == "asking":
            self.write(b"lep\r")
            self._stale_at = now + self.settings.stale_after
            self._listen(now)
        else:
            if self._state == "entering":
                self.reject("its shell gave no prompt")
            self._reported_at = None
            self._begin("rebooting", b"\rreset\r", now)  # The first CR ends an earlier process's unfinished command.

    def received(self, packet: Packet, now: float) -> list[Reading]:
        lines = self._lines.feed(packet.data)
        readings = [reading for line in lines for reading in self._read(line.decode("latin-1"), now)]
        recent = self._last_bytes + packet.data  # No line end follows the prompt.
        self._last_bytes = recent[-len(PROMPT) :]
        if self._state == "entering" and PROMPT in recent:
            self._may_be_slow = True
            self._is_active_tag = False
            self._begin("asking", b"si\r", now)
        self._update_availability(now)
        return readings

    def _begin(self, state: _State, keys: bytes, now: float) -> None:
        self._state = state
        self._deadline = now + _WAITS[state]
        self._last_bytes = b""
        self.write(keys)

    def _listen(self, now: float) -> None:
        """Wait for the next report of a slow tag before a reset. Otherwise that tag would never be heard."""
        interval = self._slow_interval or (_FACTORY_INTERVAL if self._may_be_slow else 0.0)
        self._state = "listening"
        self._deadline = now + max(interval, self.settings.stale_after) + _RESET_DELAY

    def _read(self, line: str, now: float) -> list[Reading]:
        before = _REPORT.sub("", line)
        if self._state == "listening" and not _SHELL_OUTPUT.fullmatch(before):  # In other states, it is the banner.
            self.reject(f"unexpected text {before[:40]!a}")
        report = line.removeprefix(before)
        if not report:
            self._read_system_info(line)
            return []
        # There is no checksum, so only the layout shows that a line is made of parts of two lines.
        found = next(filter(None, (layout.fullmatch(report) for layout in _LAYOUTS)), None)
        if found is None:
            return self.reject(f"a damaged line {report[:60]!a}")
        tag = found.groupdict().get("tag")
        is_ours = tag is None or self._follows(tag.upper())
        if is_ours:
            self._measure_interval(now)
        if self._state == "listening":
            self._listen(now)
        if not is_ours:
            return [Alive(f"it hears tag {tag}")]
        if found["position"] is None or "nan" in found["position"]:
            return [Alive("no fix")]
        x, y, z = map(float, found["position"].split(","))
        return [Pose(x, y, z=z)]

    def _read_system_info(self, line: str) -> None:
        """A listener has rates too, but they say nothing of the tags that it hears."""
        if _ACTIVE_TAG.search(line):
            self._is_active_tag = True
        elif self._is_active_tag and (rates := _RATES.search(line)):
            detects_rest, moving, resting = map(int, rates.groups())
            self._may_be_slow = False
            self._learn_interval(max(moving, resting if detects_rest else 0) / 10)

    def _measure_interval(self, now: float) -> None:
        """An outage also makes a gap. So a gap counts as the interval only if it is the factory value or repeats."""
        if self._reported_at is not None:
            gap = now - self._reported_at
            if gap < self.settings.stale_after:
                self._may_be_slow = False
            elif any(math.isclose(gap, other, rel_tol=0.02) for other in (_FACTORY_INTERVAL, self._gap)):
                self._learn_interval(round(gap, 1))
            self._gap = gap
        self._reported_at = now
        self._stale_at = now + self.settings.stale_after

    def _learn_interval(self, seconds: float) -> None:
        was_slow = self._slow_interval is not None
        self._slow_interval = seconds if seconds >= self.settings.stale_after else None
        if self._slow_interval is not None and not was_slow:
            self.alerts.append(self._too_slow_message())

    def _too_slow_message(self) -> str:
        limit = f"`stale_after` is {self.settings.stale_after:g} s"
        return f"the tag reports only every {self._slow_interval:.3g} s at rest, and {limit}. {_REMEDY}"

    def _follows(self, tag: str) -> bool:
        self._tag = self._tag or tag
        if self.settings.tag is None and tag != self._tag and self._other_tag is None:
            self._other_tag = tag
            self.alerts.append(self._two_tags_message())
        return tag == self._tag and self._other_tag is None

    def _two_tags_message(self) -> str:
        return f"it hears the tags {self._tag} and {self._other_tag}. Name the agent's own with `tag`"

    def _update_availability(self, now: float) -> None:
        reason = self._why_unavailable(now)
        self.available = reason is None
        if reason is not None:
            self.unavailable_because = reason

    def _why_unavailable(self, now: float) -> str | None:
        if self._other_tag is not None:
            return self._two_tags_message()
        if now <= self._stale_at:
            return None
        if self._slow_interval is not None:
            return self._too_slow_message()
        if self._may_be_slow:
            causes = f"it is out of range, or at rest with the factory's interval of {_FACTORY_INTERVAL:g} s"
            return f"the tag is silent: {causes}. {_REMEDY}"
        return None

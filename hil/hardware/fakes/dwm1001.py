"""A DWM1001 that boots into its binary mode and whose `lep` toggles. It is a listener if the bench names a tag."""

import math

from hil.hardware.driver import Packet, misbehaviour
from hil.hardware.drivers.dwm1001 import PROMPT, Dwm1001Settings
from hil.hardware.fakes.streaming import StreamingFake

_BOOT = 0.3  # seconds
_AWAKE = 1.0  # seconds after a byte, in low-power mode
_LONGEST_COMMAND = 80


class FakeDwm1001(StreamingFake[Dwm1001Settings]):
    interval = 0.1
    """Set it to 10 for a factory tag at rest."""
    is_low_power = False
    other_tag: str | None = None
    """A second tag that a listener hears."""

    def __init__(self, settings: Dwm1001Settings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.position = pose[:2]
        self.reboot(-math.inf)

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        self.position = pose[:2]

    def reboot(self, now: float) -> None:
        self.is_streaming = False
        self._is_in_shell = False
        self._typed = b""
        self._ignores_input_until = now + _BOOT
        self._awake_until = -math.inf

    @misbehaviour
    def slow_reports(self, now: float) -> None:
        """Report as seldom as a tag with factory settings does at rest."""
        self.interval = 10.0

    @misbehaviour
    def second_tag(self, now: float) -> None:
        self.other_tag = "0BAD"

    def report(self, now: float) -> bytes:
        solution = "{:.2f},{:.2f},0.00,90".format(*self.position)
        if self.settings.tag is None:
            return f"POS,{solution}\r\n".encode()
        other = f"POS,1,{self.other_tag},0.00,0.00,0.00,90,x0D\r\n" if self.other_tag else ""
        return f"POS,0,{self.settings.tag},{solution},x0D\r\n{other}".encode()

    def received(self, packet: Packet, now: float) -> None:
        for byte in packet.data:
            if now < self._ignores_input_until:
                return
            is_asleep = self.is_low_power and not self._is_in_shell and now >= self._awake_until
            self._awake_until = now + _AWAKE
            if is_asleep:
                self._typed = b""
            else:
                self._type(bytes([byte]), now)

    def _type(self, key: bytes, now: float) -> None:
        self._typed = (self._typed + key)[-_LONGEST_COMMAND:]
        if not self._is_in_shell:
            if self._typed.endswith(b"\r\r"):
                self._is_in_shell = True
                self._typed = b""
                self.write(b"\r\nDWM1001 TWR Real Time Location System\r\n\r\n" + PROMPT)
        elif key != b"\r":
            self.write(key)
        elif self._typed == b"reset\r":
            self.write(b"\r\n")
            self.reboot(now)
        else:
            if self._typed == b"lep\r":
                self.is_streaming = not self.is_streaming
            answer = self._system_info() if self._typed == b"si\r" else b""
            self._typed = b""
            self.write(b"\r\n" + answer + PROMPT)

    def _system_info(self) -> bytes:
        mode = "act" if self.settings.tag is None else "pasv"
        rates = f"upd_rate_norm=1 upd_rate_stat={round(self.interval * 10)}"
        lines = [f"mode: tn ({mode},twr,np,le)", f"cfg: lp={self.is_low_power:d} stat_det=1 (sens=1) mode=0 {rates}"]
        return "".join(f"[000001.000 INF] {line}\r\n" for line in lines).encode()

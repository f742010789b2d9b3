"""A DWM1001 that boots into its binary mode and whose `lep` toggles. It is a listener if the bench names a tag."""

import math

from hil.hardware.driver import Packet
from hil.hardware.drivers.dwm1001 import PROMPT, Dwm1001Settings
from hil.hardware.fakes.streaming import StreamingFake

_BOOT = 0.3  # seconds
_LONGEST_COMMAND = 80


class FakeDwm1001(StreamingFake[Dwm1001Settings]):
    interval = 0.1

    def __init__(self, settings: Dwm1001Settings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.position = pose[:2]
        self.reboot(-math.inf)

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        self.position = pose[:2]

    def reboot(self, now: float) -> None:
        self.is_streaming = self._is_in_shell = False
        self._typed, self._deaf_until = b"", now + _BOOT

    def report(self, now: float) -> bytes:
        solution = "{:.2f},{:.2f},0.00,90".format(*self.position)
        tag = self.settings.tag
        return (f"POS,{solution}\r\n" if tag is None else f"POS,0,{tag},{solution},x0D\r\n").encode()

    def received(self, packet: Packet, now: float) -> None:
        for byte in packet.data:
            if now >= self._deaf_until:
                self._type(bytes([byte]), now)

    def _type(self, key: bytes, now: float) -> None:
        self._typed = (self._typed + key)[-_LONGEST_COMMAND:]
        if not self._is_in_shell:
            if self._typed.endswith(b"\r\r"):
                self._is_in_shell, self._typed = True, b""
                self.write(b"\r\nDWM1001 TWR Real Time Location System\r\n\r\n" + PROMPT)
        elif key != b"\r":
            self.write(key)
        elif self._typed == b"reset\r":
            self.write(b"\r\n")
            self.reboot(now)
        else:
            self.is_streaming ^= self._typed == b"lep\r"
            self._typed = b""
            self.write(b"\r\n" + PROMPT)

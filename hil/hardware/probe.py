"""Listens to one device through its driver, and keeps statistics on the input.

The driver may ask the device for readings. It sends no command, stop or change of mode, because something else may be
controlling the device. To ensure that, the device's settings must say `commanded: false`. A ROS device
needs no such setting, because its link then has no publishers.
"""

import contextlib
import queue
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from hil.hardware.driver import Driver, Packet
from hil.hardware.intervals import IntervalStatistics
from hil.hardware.links import Closed, LinkEvent, Opened
from hil.hardware.links.ros.topic_monitor import TopicMonitor
from hil.hardware.links.types import link_type
from hil.hardware.readings import Reading
from hil.hardware.settings import RosSettings, SerialSettings

_TICK = 0.02
_PIECES = re.compile(rb"[^\n]{0,127}\n|[^\n]{1,32}")  # a line of text, or about one binary packet
_LONGEST_ROW = 128  # bytes
_ROW_WAIT = 0.5  # seconds after which the bytes of an incomplete packet are shown
_LONGEST_MESSAGE = 1_000_000
_BITS_PER_BYTE = 10
_HINT_AFTER = 3.0  # seconds before a hint; a board that resets when its port is opened needs two
_MAX_ERRORS_PER_READING = 10  # With as many errors as this, the input counts as unusable.
_COMMON_BAUDS = (4800, 9600, 19200, 38400, 57600, 115200, 230400, 256000, 460800)


@dataclass(frozen=True)
class DecodedInput:
    """Input, with the readings that the driver decoded from it. `t` counts from the start of the probe."""

    t: float
    packet: Packet
    readings: list[Reading] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Probe:
    def __init__(self, driver: Driver[Any], show: Callable[[DecodedInput], None]) -> None:
        self.driver = driver
        driver.set_date(time.time(), time.monotonic())
        self.bytes = 0
        self.cadences: dict[str, IntervalStatistics] = defaultdict(IntervalStatistics)
        """By the name of the reading's type."""
        is_ros = isinstance(driver.settings, RosSettings)
        self.monitor = TopicMonitor(driver.settings, driver.channels()) if is_ros else None
        self._show = show
        self._is_serial = isinstance(driver.settings, SerialSettings)
        self._started = 0.0
        self._shown_at = 0.0
        self._unshown = b""
        self._errors_shown = 0

    def listen(self, duration: float) -> None:
        """Open the device's link, and listen until the time is up or Ctrl-C is pressed."""
        events = queue.Queue[tuple[LinkEvent, float]]()
        link = self.monitor or link_type(self.driver.settings).link(self.driver)
        is_open = False
        has_hinted = False
        self._started = time.monotonic()
        link.open(lambda event, at: events.put((event, at)))
        opened_at = time.monotonic()
        try:
            while (now := time.monotonic()) - opened_at < duration:
                with contextlib.suppress(queue.Empty):
                    event, now = events.get(timeout=_TICK)
                    is_open = not isinstance(event, Closed)
                    self._handle(event, now)
                if is_open:
                    self._tick(now)
                for packet in self.driver.take_output():
                    link.write(packet)
                if not has_hinted and now - opened_at > _HINT_AFTER and (hint := self.hint()):
                    has_hinted = True
                    self._report(now, remarks=[hint])
        except KeyboardInterrupt:
            pass
        finally:
            self.driver.closing(time.monotonic())
            for packet in self.driver.take_output():
                link.write(packet)
            link.close()
        self._report(time.monotonic())

    def read(self, file: BinaryIO, duration: float) -> None:
        """Decode a capture: a serial line's bytes, or MQTT messages as `mosquitto_sub -v` prints them."""
        now = 0.0
        self.driver.opened(now)
        for packet, seconds in self._captured(file):
            now += seconds
            if now > duration:
                break
            self._handle(packet, now)
            self._tick(now)
            self.driver.take_output()
        self._report(now)

    def hint(self) -> str | None:
        """The likeliest cause, if the input is missing or mostly unusable."""
        if self.monitor is not None and not self.driver.available:
            return f"{self.driver.unavailable_because}."
        readings = sum(cadence.count for cadence in self.cadences.values())
        if readings > self.driver.errors // _MAX_ERRORS_PER_READING:
            return None
        if self.monitor is not None:
            return None if self.driver.quiet else f"no usable message came on {self.driver.topics()[0]}."
        if not self._is_serial:
            if self.bytes:
                return "messages come, but give no readings. Check the driver and its settings."
            return f"nothing came on {', '.join(self.driver.topics())}. Check the topics, and the broker's access list."
        baud = self.driver.settings.baud
        if not self.bytes:
            return f"nothing came. Check the power, that TX goes to RX, the baud rate ({baud}), and `dtr` and `rts`."
        others = ", ".join(str(other) for other in _COMMON_BAUDS if other != baud)
        return f"the bytes make no sense to this driver. Is the baud rate {baud}? Try --set baud=N with {others}."

    def mismatches(self) -> list[str]:
        """The ROS topics on which a type or a QoS keeps messages from passing, to the driver or among other nodes."""
        if self.monitor is None:
            return []
        graph = self.monitor.graph
        return list(dict.fromkeys(filter(None, [*map(graph.mismatch_of, self.driver.channels()), *graph.mismatches()])))

    def _captured(self, file: BinaryIO) -> Iterator[tuple[Packet, float]]:
        """Each packet, with an estimate of the seconds that its transmission took."""
        while line := file.readline(_LONGEST_MESSAGE):
            if self._is_serial:
                for piece in _PIECES.findall(line):
                    yield Packet(piece), len(piece) * _BITS_PER_BYTE / self.driver.settings.baud
            elif line.strip():
                topic, _, payload = line.rstrip(b"\r\n").partition(b" ")
                yield Packet(payload, topic.decode(errors="replace")), _TICK

    def _handle(self, event: LinkEvent, now: float) -> None:
        if isinstance(event, Opened):
            self.driver.opened(now)
        elif isinstance(event, Closed):
            self._report(now, remarks=[f"the link failed: {event.reason}"])
        elif self._is_serial:
            for piece in _PIECES.findall(event.data):
                self._decode(Packet(piece), now)
        else:
            self._decode(event, now)

    def _decode(self, packet: Packet, now: float) -> None:
        if self.monitor is None or not packet.retained:  # The graph is shown as a table at the end.
            self.bytes += len(packet.data)
            self._unshown += packet.data
        readings = self.driver.received(packet, now)
        for reading in readings:
            self.cadences[type(reading).__name__].add(now)
        is_whole = not self._is_serial or packet.data.endswith(b"\n") or len(self._unshown) >= _LONGEST_ROW
        if readings or is_whole:
            self._report(now, readings, topic=packet.topic)

    def _tick(self, now: float) -> None:
        self.driver.tick(now)
        if now - self._shown_at > _ROW_WAIT:
            self._report(now)

    def _report(
        self, now: float, readings: list[Reading] | None = None, remarks: list[str] | None = None, topic: str = ""
    ) -> None:
        driver = self.driver
        remarks = [*(remarks or []), *driver.alerts]
        if driver.errors > self._errors_shown:
            remarks.append(f"error: {driver.last_error}")
        if self._unshown or readings or remarks:
            self._show(DecodedInput(now - self._started, Packet(self._unshown, topic), readings or [], remarks))
        driver.alerts.clear()
        self._unshown = b""
        self._shown_at = now
        self._errors_shown = driver.errors

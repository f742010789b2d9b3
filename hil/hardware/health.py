"""Tells a robot that reports to a back end how its devices are. Free of I/O."""

import math
from typing import Any

from hil.hardware.device import Device

_REPEAT_INTERVAL = 1.0  # seconds


class HealthReports:
    def __init__(self, devices: list[Device]) -> None:
        self._devices = devices
        self._sent: dict[str, Any] | None = None
        self._sent_at = -math.inf

    def due(self, hazard: str | None, disarm_reason: str | None, now: float) -> dict[str, Any] | None:
        """A report whenever it has changed, and then at intervals. `hazard` is that of the whole agent."""
        devices = self._devices
        moves_it = any(device.is_actuator or device.driver.role != "sensor" for device in devices)
        if hazard is not None and moves_it:
            report: dict[str, Any] = {"drive": "stale", "reason": hazard}
        elif any(device.is_actuator and not device.gate.armed for device in devices):
            report = {"drive": "disarmed", "reason": disarm_reason}
        else:
            report = {"drive": "ok", "reason": None}
        stale = (device for device in devices if device.hazard(now))
        report["stale_sensors"] = [subject for device in stale for subject in device.driver.sensor_subjects()]
        if report == self._sent and now - self._sent_at < _REPEAT_INTERVAL:
            return None
        self._sent = report
        self._sent_at = now
        return report

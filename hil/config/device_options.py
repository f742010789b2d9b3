"""The settings of a single device, from options on the command line rather than from a bench."""

import json
from typing import Any

from hil.config.document import Document
from hil.core.errors import InputError
from hil.hardware.drivers import find_driver
from hil.hardware.settings import DeviceSettings, RosSettings, SerialSettings
from hil.shipped import shipped
from hil.wire.broker import MANAGED, MEMORY

_BENCH_KEYS = ("driver", "port", "broker", "host", "limits", "mount", "frame")  # never copied from a profile


class DeviceOptions:
    """Each assignment is `KEY=VALUE`. If the driver needs more keys, its shipped profile supplies the others."""

    def __init__(self, driver: str, assignments: list[str]) -> None:
        self.driver = find_driver(driver)
        self.is_serial = issubclass(self.driver.Settings, SerialSettings)
        self.is_ros = issubclass(self.driver.Settings, RosSettings)
        self.link_key = "port" if self.is_serial else "broker"
        self.keys: dict[str, Any] = {}
        """The device's keys, as they would be written in a bench file."""
        self.from_profile = ""
        """The assignments that were copied from the profile, as text."""
        self._name = driver
        self._assignments = assignments

    def wired_to(self, address: str | None) -> DeviceSettings:
        """The settings for a device at a port or a broker. With None, they are for a link that will not be opened."""
        if not self.is_serial and address in (MANAGED, MEMORY):
            raise InputError("--broker: give the URL of a broker that is running, as in mqtt://HOST:PORT.")
        given: dict[str, Any] = {"driver": self._name}
        if not self.is_ros:
            given[self.link_key] = address or ("none" if self.is_serial else None)
        try:
            return self._parse(given)
        except InputError:
            profile = _profile(self._name)
        settings = self._parse(given | profile)
        kept = (f"{key}={json.dumps(value)}" for key, value in profile.items() if self.keys[key] == value)
        self.from_profile = ", ".join(kept)
        return settings

    def _parse(self, keys: dict[str, Any]) -> DeviceSettings:
        document = Document("settings", json.dumps(keys))  # This reads the values by the same rules as a bench file.
        self.keys = document.data
        for assignment in self._assignments:
            dotted = assignment.partition("=")[0]
            key = dotted.partition(".")[0].strip()
            if key in ("driver", self.link_key):
                raise InputError(f"--set {assignment}: the {key} is given by its own argument, not by --set.")
            document.set(assignment)
        try:
            return document.parse(self.driver.Settings, document.data)
        except InputError as error:
            raise InputError(str(error).replace("settings:1:", f"the settings of {self._name} (--set):")) from None


def _profile(driver: str) -> dict[str, Any]:
    """The driver's own keys in the first shipped profile that uses it."""
    for file in sorted(shipped("devices").rglob("*.yaml"), key=lambda file: (not file.name.startswith(driver), file)):
        for devices in Document(file).data.get("devices", {}).values():
            for device in devices if isinstance(devices, list) else [devices]:
                if device["driver"] == driver:
                    return {key: value for key, value in device.items() if key not in _BENCH_KEYS}
    return {}

"""The settings of a single device, from options on the command line rather than from a bench."""

import json
from typing import Any

from hil.config.document import Document
from hil.core.errors import InputError
from hil.hardware.driver import DeviceSettings, SerialSettings
from hil.hardware.drivers import find_driver
from hil.shipped import shipped
from hil.wire.broker import MANAGED, MEMORY

_OF_THE_BENCH = ("driver", "port", "broker", "host", "limits", "mount", "frame")


class DeviceOptions:
    """Each assignment is `KEY=VALUE`. If they are not enough for the driver, they are laid over its profile."""

    def __init__(self, driver: str, assignments: list[str]) -> None:
        self.driver = find_driver(driver)
        self.is_serial = issubclass(self.driver.Settings, SerialSettings)
        self.link_key = "port" if self.is_serial else "broker"
        self.keys: dict[str, Any] = {}
        """As a bench would have them."""
        self.borrowed = ""
        """What was taken from the profile."""
        self._name, self._assignments = driver, assignments

    def wired_to(self, address: str | None) -> DeviceSettings:
        """The settings for a device at a port or a broker; without one, for a link that will not be opened."""
        if not self.is_serial and address in (MANAGED, MEMORY):
            raise InputError("--broker: give the URL of a broker that is running, as in mqtt://HOST:PORT.")
        given = {"driver": self._name, self.link_key: address or ("none" if self.is_serial else None)}
        try:
            return self._parse(given)
        except InputError:
            profile = _profile(self._name)
        settings = self._parse(given | profile)
        kept = (f"{key}={json.dumps(value)}" for key, value in profile.items() if self.keys[key] == value)
        self.borrowed = ", ".join(kept)
        return settings

    def _parse(self, keys: dict[str, Any]) -> DeviceSettings:
        document = Document("settings", json.dumps(keys))  # A document gives values the meaning that a bench does.
        self.keys = document.data
        for assignment in self._assignments:
            if (key := assignment.partition("=")[0].partition(".")[0].strip()) in ("driver", self.link_key):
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
                    return {key: value for key, value in device.items() if key not in _OF_THE_BENCH}
    return {}

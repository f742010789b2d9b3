"""The built-in drivers, by the name that a bench gives them. Each is imported only when named."""

from importlib.metadata import entry_points
from typing import Any

from hil.core.errors import InputError, suggest
from hil.core.plugins import load_class
from hil.hardware.driver import Driver

DRIVERS = {
    "arduino-diffdrive": "hil.hardware.drivers.arduino_diffdrive:ArduinoDiffdrive",
    "esphome-cover": "hil.hardware.drivers.esphome_cover:EsphomeCover",
    "mqtt-robot": "hil.hardware.drivers.mqtt_robot:MqttRobot",
}


def find_driver(name: str) -> type[Driver[Any]]:
    """A built-in driver, one that a package offers under the entry point `hil.drivers`, or `module:Class`."""
    reference = name if ":" in name else DRIVERS.get(name)
    if reference is None:
        installed = {point.name: point.value for point in entry_points(group="hil.drivers")}
        if name not in installed:
            raise InputError(f"there is no driver '{name}'. {suggest(name, [*DRIVERS, *installed])}")
        reference = installed[name]
    return load_class(reference, Driver)  # type: ignore[type-abstract]

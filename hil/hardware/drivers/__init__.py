"""The built-in drivers, by the name that a bench gives them. A driver is imported only when it is used."""

from importlib.metadata import entry_points
from typing import Any

from hil.core.errors import InputError, suggest
from hil.core.user_code.classes import load_class
from hil.hardware.driver import Driver, Fake
from hil.hardware.settings import DeviceSettings

DRIVERS = {
    "arduino-diffdrive": "hil.hardware.drivers.arduino_diffdrive:ArduinoDiffdrive",
    "create2": "hil.hardware.drivers.create2:Create2",
    "dwm1001": "hil.hardware.drivers.dwm1001:Dwm1001",
    "esphome-cover": "hil.hardware.drivers.mqtt_doors:EsphomeCover",
    "hil-base": "hil.hardware.drivers.firmware:HilBase",
    "hil-door": "hil.hardware.drivers.firmware:HilDoor",
    "ld2450": "hil.hardware.drivers.ld2450:Ld2450",
    "modbus-relay": "hil.hardware.drivers.modbus_relay:ModbusRelay",
    "mqtt-lift": "hil.hardware.drivers.mqtt_lift:MqttLift",
    "mqtt-mapping": "hil.hardware.drivers.mqtt_mapping:MqttMapping",
    "mqtt-robot": "hil.hardware.drivers.mqtt_robot:MqttRobot",
    "nmea": "hil.hardware.drivers.nmea.driver:Nmea",
    "ros2": "hil.hardware.drivers.ros2:Ros2",
    "rplidar": "hil.hardware.drivers.rplidar:Rplidar",
    "serial-lines": "hil.hardware.drivers.serial_lines:SerialLines",
    "shelly": "hil.hardware.drivers.mqtt_doors:Shelly",
    "tasmota": "hil.hardware.drivers.mqtt_doors:Tasmota",
    "tf-luna": "hil.hardware.drivers.tf_luna:TfLuna",
    "vda5050": "hil.hardware.drivers.vda5050.master:Vda5050Master",
    "vda5050-vehicle": "hil.hardware.drivers.vda5050.vehicle:Vda5050Vehicle",
    "zigbee2mqtt": "hil.hardware.drivers.mqtt_doors:Zigbee2mqtt",
}
_EMULATED_BOARD = "hil.hardware.emulation.board:EmulatedBoard"


def find_driver(name: str) -> type[Driver[Any]]:
    return load_class(reference_of(name), Driver)  # type: ignore[type-abstract]


def reference_of(name: str) -> str:
    """The `module:Class` of a driver: a built-in one, one under the entry point `hil.drivers`, or one so named."""
    reference = name if ":" in name else DRIVERS.get(name)
    if reference is None:
        installed = {point.name: point.value for point in entry_points(group="hil.drivers")}
        if name not in installed:
            raise InputError(f"there is no driver '{name}'. {suggest(name, [*DRIVERS, *installed])}")
        reference = installed[name]
    return reference


def find_fake(settings: DeviceSettings) -> type[Fake[Any]]:
    """The fake of a device. Raises `InputError` if it has no fake, or the fake lacks a misbehaviour of the bench."""
    reference = _EMULATED_BOARD if settings.emulation() else find_driver(settings.driver).fake
    if not isinstance(reference, str):
        raise InputError(f'the driver {settings.driver} has no fake. Name one in its class: fake = "module:Class".')
    fake: type[Fake[Any]] = load_class(reference, Fake)  # type: ignore[type-abstract]
    if unknown := sorted(settings.misbehave.keys() - fake.misbehaviours().keys()):
        hint = suggest(unknown[0], fake.misbehaviours())
        raise InputError(f"the fake of {settings.driver} cannot misbehave as '{unknown[0]}'. {hint}")
    return fake

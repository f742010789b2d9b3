"""Where an entry's sensors are and what they cover, read from their settings without importing any user's code."""

from dataclasses import dataclass

import pydantic

from hil.core.model import Model
from hil.core.scenario import Entry
from hil.core.user_code.classes import load_class
from hil.models.sensors import SENSORS
from hil.models.sensors.base import DEFAULT, SensorSettings
from hil.models.sensors.view import View


@dataclass(frozen=True)
class Mount:
    first_mode: str
    modes: dict[str, View]
    """The mode `off` is not among them."""
    has_zone: bool
    """A lidar has none, as its hits are drawn instead."""


def mounts_of(entry: Entry) -> dict[str, Mount]:
    """The mount of each built-in sensor that has a field of view, by the sensor's id."""
    mounts = {}
    for part in entry.sensors:
        if part.model not in SENSORS.values():
            continue
        model = load_class(part.model, Model)  # type: ignore[type-abstract]
        try:
            sensor = model.Settings.model_validate(part.settings)
        except pydantic.ValidationError:
            continue  # A recording of another version may have other keys, and its bodies can still be shown.
        if isinstance(sensor, SensorSettings) and isinstance(sensor, View):
            modes: dict[str, View] = {name: sensor.in_mode(name) for name in sensor.modes}
            modes[DEFAULT] = sensor
            mounts[sensor.id] = Mount(sensor.mode, modes, has_zone=part.model != SENSORS["lidar"])
    return mounts


def fixed_view(entry: Entry) -> View:
    """For the kind `sensor`. Its `heading` is left out, because that turns the agent itself."""
    settings = entry.body.settings
    return View(**{key: settings[key] for key in settings.keys() & {"range", "field_of_view", "mount"}})

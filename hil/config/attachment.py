"""Changes a scenario's entry so that real devices replace its mind or its body, and undoes that change."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

from hil.config.scenario import entry_times
from hil.core.errors import SettingError, suggest
from hil.core.messages import COMMAND, CONTROL, DOOR, GOAL, NEARBY
from hil.core.model import Model
from hil.core.scenario import Entry, Estimator, Part
from hil.core.time import MILLISECOND, to_ns, to_seconds
from hil.core.user_code.classes import load_class
from hil.core.world import World
from hil.hardware.driver import Driver
from hil.hardware.readings import Drive, Goal, Range, Scan, Switch, Targets
from hil.hardware.settings import Limits, RosSettings
from hil.models import KINDS
from hil.models.door import DOOR_OBSTRUCTED
from hil.models.lift import LIFT
from hil.models.sensors import SENSORS
from hil.models.sensors.base import SensorSettings, sensors_of
from hil.models.sensors.range_finder import RangeFinderSettings

_TRACKED = "hil.models.attached:Tracked"
_CONTROLLED = Part("hil.models.attached:RealController", {})
_GOALS = "hil.models.attached:GoalSender"
_NEARBY = Part("hil.models.attached:NearbyBodies", {})
_REAL_SENSORS = Part("hil.models.sensors.real:RealSensors", {})
_ADDED_MODELS = (_CONTROLLED.model, _GOALS, _NEARBY.model, _REAL_SENSORS.model)
_HEARD_BY_A_REAL_LIFT = (LIFT, DOOR_OBSTRUCTED)
_TWINS = {"contact": Switch, "lidar": Scan, "presence_radar": Targets, "range_finder": Range}
_LONGEST_DRIVING_PERIOD_NS = 100 * MILLISECOND  # so that the next command is sent well before the last one expires


def attach_entry(entry: Entry, drivers: list[Driver[Any]], world: World) -> Entry:
    """The entry with its mind or its body replaced, according to the roles of its devices."""
    roles = {driver.role for driver in drivers}
    if "presence" in roles and len(drivers) > 1:
        raise SettingError("a presence sensor needs an entry of its own, whose members become the people that it sees.")
    if "presence" not in roles and (entry.names != (entry.id,) or entry.enters_ns[0] or entry.stays_ns):
        raise SettingError("a device needs an entry of its own, without `count`, `enters` or `stays`.")
    for driver in drivers:
        if driver.kinds and entry.kind not in driver.kinds:
            fit = f"{driver.settings.driver} is for a {' or '.join(driver.kinds)}"
            raise SettingError(f"'{entry.id}' is a {entry.kind}, and {fit}.", "driver")
        driver.check_scenario(entry, world)
    if world.shafts and entry.moves and roles & {"body", "controller"}:
        entry = _on_every_floor(entry, world)
    entry = dataclasses.replace(_with_real_sensors(entry, drivers), device_estimator=_estimator_of(entry, drivers))
    is_commanded = any(driver.accepts and driver.settings.commanded for driver in drivers)
    takes_goals = any(driver.accepts is Goal for driver in drivers)
    forwarded = {subject for driver in drivers for subject in driver.settings.forwarded()}
    for settings in (driver.settings for driver in drivers):
        if settings.is_program() or isinstance(settings, RosSettings):
            _refuse_unknown_subjects(entry, settings.forwarded().keys() - {GOAL, NEARBY})
    if NEARBY in forwarded:
        sight = entry.sight if entry.body.settings.get("sight") else None  # The device shows bodies at any distance.
        entry = dataclasses.replace(entry, parts=(*entry.parts[:-1], _NEARBY, entry.body), sight=sight)
    if takes_goals or GOAL in forwarded:
        entry = _with_goal_sender(entry, COMMAND if takes_goals else GOAL)
    if "controller" in roles:
        if takes_goals:
            raise SettingError("its controller could not drive it, because its body takes goals.", "goal_topic")
        if "body" in roles and not is_commanded:
            raise SettingError("its controller could not drive it, because none of its devices takes commands.")
        if "body" in roles and any(d.role == "controller" and d.settings.limits != Limits() for d in drivers):
            raise SettingError("a controller's `limits` do nothing. Give them to the device that moves the body.")
        entry = _with_controller(entry, drivers)
    if not roles & {"body", "presence"}:
        return entry
    floor = world.floor_beneath(entry.starts[0, 2]).name
    goal_floor = entry.body.settings.get("goal_floor")
    if goal_floor not in (None, floor) and (takes_goals or GOAL in forwarded):
        problem = f"the goal of '{entry.id}' is on '{goal_floor}', and a stack is sent goals only on its own floor"
        raise SettingError(f"{problem}, '{floor}'. To ride a lift, it must take speeds from the testbed.")
    entry = dataclasses.replace(entry, real=True, heartbeat_ns=None, enters_ns=0 * entry.enters_ns, stays_ns=None)
    if entry.kind == LIFT:
        if sum(LIFT in driver.kinds for driver in drivers) != 1:
            raise SettingError(f"'{entry.id}' is a lift, so it needs exactly one driver for a lift, such as mqtt-lift.")
        return dataclasses.replace(entry, hears=(*entry.hears, *_HEARD_BY_A_REAL_LIFT))
    if takes_goals or not is_commanded:
        tracked = dataclasses.replace(entry.body, model=_TRACKED)
        entry = dataclasses.replace(entry, parts=(*entry.parts[:-1], tracked), makes_plans=False)
    if not (is_commanded and entry.moves):
        return entry
    if entry.period_ns > _LONGEST_DRIVING_PERIOD_NS:
        raise SettingError(f"to drive a device, '{entry.id}' needs a period of 100ms or less.")
    return dataclasses.replace(
        entry,
        period_bounds_ns=(entry.period_bounds_ns[0], _LONGEST_DRIVING_PERIOD_NS),
        is_driven=any(d.accepts is Drive and d.settings.commanded and not d.steers_itself for d in drivers),
    )


def with_real_landing_doors(entries: dict[str, Entry]) -> tuple[Entry, ...]:
    """The entries, in which the landing doors of each real lift are real too."""

    def attached(entry: Entry) -> Entry:
        lift = entries.get(entry.body.settings.get("lift", "")) if entry.kind == DOOR else None
        return dataclasses.replace(entry, real=True, hears=(*entry.hears, DOOR)) if lift and lift.real else entry

    return tuple(map(attached, entries.values()))


def _on_every_floor(entry: Entry, world: World) -> Entry:
    """A device can take the body to another floor, although the scenario gives it no goal there."""
    zones = entry.zones
    if entry.body.settings.get("zones") is None:
        floors = (number for number, zone in enumerate(world.zones, start=1) if zone.floor is not None)
        zones = tuple(sorted({*zones, *floors}))
    return dataclasses.replace(entry, zones=zones, hears=entry.hears if LIFT in entry.hears else (LIFT, *entry.hears))


def _estimator_of(entry: Entry, drivers: list[Driver[Any]]) -> Estimator | None:
    """The devices of an agent give it one pose, so they share one estimator."""
    choosing = [driver for driver in drivers if driver.settings.estimator]
    for driver in choosing:
        if not entry.moves or driver.role not in ("body", "presence"):
            problem = f"this {driver.settings.driver} gives no pose of '{entry.id}', so it takes no `estimator`."
            raise SettingError(f"{problem} For its neighbours, give the key to its entry.", "estimator")
    names = sorted({driver.settings.estimator for driver in choosing if driver.settings.estimator})
    if len(names) > 1:
        problem = f"the devices of '{entry.id}' give it one pose, which cannot have two estimators"
        raise SettingError(f"{problem}: {' and '.join(names)}.")
    return names[0] if names else None


def _with_real_sensors(entry: Entry, drivers: list[Driver[Any]]) -> Entry:
    subjects = tuple(dict.fromkeys(subject for driver in drivers for subject in driver.sensor_subjects()))
    if not subjects or not (entry.moves or entry.sensors or entry.body.settings.get("mind")):
        return entry
    for sensor, driver in itertools.product(sensors_of(entry), drivers):
        if driver.senses and sensor.id in driver.sensor_subjects():
            _refuse_false_twin(sensor, driver)
    count = len(entry.sensors)
    return dataclasses.replace(
        entry,
        parts=(*entry.parts[:count], _REAL_SENSORS, *entry.parts[count:]),
        hears=(*entry.hears, *subjects),
        real_sensors=subjects,
        sensor_ids=tuple(sensor.id for sensor in sensors_of(entry)),
    )


def _refuse_false_twin(sensor: SensorSettings, driver: Driver[Any]) -> None:
    """A simulated and a real sensor that have one id are merged. A scan and targets are moved to the twin's mount."""
    device = driver.settings
    both = f"its {device.driver} and its simulated {sensor.type} both have the id '{sensor.id}'"
    remedy = "Give the device a `sensor_id` of its own"
    if _TWINS.get(sensor.type) not in (driver.senses or ()) and sensor.type in SENSORS:
        raise SettingError(f"{both}, and cannot be merged. {remedy}.")
    if isinstance(sensor, RangeFinderSettings) and not sensor.is_at(device.mount[:2], device.mount[2]):
        raise SettingError(f"{both}, but not the same `mount`. {remedy}, or give both one mount.")


def _with_goal_sender(entry: Entry, subject: str) -> Entry:
    keys = entry.body.settings
    if keys.get("goal") == "random" or keys.get("exit"):
        problem = f"'{entry.id}' can be sent only points and places, and no `exit` or random goal."
        raise SettingError(f"{problem} Let a mind choose them.", "goal_topic")
    return dataclasses.replace(entry, parts=(*entry.parts[:-1], Part(_GOALS, {"subject": subject}), entry.body))


def _with_controller(entry: Entry, drivers: list[Driver[Any]]) -> Entry:
    for driver in drivers:
        if (period := driver.settings.control_period()) and to_ns(period) < entry.period_ns:
            own = f"'{entry.id}' steps only every {to_seconds(entry.period_ns):g} s"
            raise SettingError(f"{own}, so its controller cannot have a shorter period.", "period")
    parts = (*entry.parts[:-1], _CONTROLLED, entry.body)
    return dataclasses.replace(entry, parts=parts, hears=(*entry.hears, CONTROL), heartbeat_ns=None)


def _refuse_unknown_subjects(entry: Entry, subjects: Iterable[str]) -> None:
    """A program would get no readings, and could pass a safety check by standing still. A mind can send on any."""
    sensors = sensors_of(entry)
    published = [sensor.id for sensor in sensors if sensor.publish]
    published += [subject for subject in entry.real_sensors if subject not in entry.sensor_ids]
    has_mind = entry.body.settings.get("mind")
    for subject in subjects:
        if subject not in published and not has_mind:
            problem = f"'{entry.id}' has no sensor that publishes '{subject}'. {suggest(subject, published)}"
            raise SettingError(problem, "forward")


def detach_entry(entry: Entry) -> Entry:
    """Undo `attach_entry`."""
    if not (entry.real or entry.real_sensors or _CONTROLLED in entry.parts):
        return entry
    *others, body = (part for part in entry.parts if part.model not in _ADDED_MODELS)
    added_subjects = len(entry.real_sensors) + entry.parts.count(_CONTROLLED)
    if entry.real and entry.kind == LIFT:
        added_subjects += len(_HEARD_BY_A_REAL_LIFT)
    elif entry.kind == DOOR and body.settings.get("lift"):
        added_subjects += 1
    kind = body.settings["kind"]
    body = dataclasses.replace(body, model=KINDS.get(kind, kind))
    model = load_class(body.model, Model)  # type: ignore[type-abstract]
    settings = model.Settings.model_validate(body.settings)
    return dataclasses.replace(
        entry,
        real=False,
        is_driven=False,
        device_estimator=None,
        makes_plans=model.makes_plans,
        parts=(*others, body),
        hears=entry.hears[: len(entry.hears) - added_subjects],
        real_sensors=(),
        sensor_ids=(),
        period_bounds_ns=(to_ns(model.period_bounds[0]), to_ns(model.period_bounds[1])),
        heartbeat_ns=None if settings.heartbeat is None else to_ns(settings.heartbeat),
        enters_ns=entry_times(settings, len(entry.names)),
        stays_ns=None if settings.stays is None else to_ns(settings.stays),
    )

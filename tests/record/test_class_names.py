"""A recording names hil's own classes by stable names, so that they can be moved."""

import base64
import dataclasses
import enum
import pkgutil
import typing
import zlib

import pytest

import hil
import hil.classic
import hil.services
from hil.core.checkpoint import SavedPopulation
from hil.record.class_names import CLASS_PATHS, class_path, stored_name
from tests.support import room


def classes_within(hint, found):
    """Adds to `found` each of hil's classes of plain data that a value of this type can hold."""
    for argument in typing.get_args(hint):
        classes_within(argument, found)
    kind = typing.get_origin(hint) or hint
    if not isinstance(kind, type) or not kind.__module__.startswith("hil.") or kind in found:
        return found
    if dataclasses.is_dataclass(kind) or issubclass(kind, tuple | enum.Enum):
        found.add(kind)
        for inner in (*typing.get_type_hints(kind).values(), *kind.__subclasses__()):
            classes_within(inner, found)
    return found


def state_of(model):
    bases = (base for parent in model.__mro__ for base in getattr(parent, "__orig_bases__", ()))
    return [typing.get_type_hints(model.start).get("return"), *(typing.get_args(base)[-1:] for base in bases)]


def test_every_class_that_a_state_can_hold_has_a_stable_name():
    classes = [pkgutil.resolve_name(path) for path in CLASS_PATHS.values()]
    hints = [SavedPopulation, *(getattr(hil.classic, name) for name in hil.classic.__all__)]
    hints += [getattr(hil.services, name).State for name in hil.services.__all__]
    for model in (each for each in classes if issubclass(each, hil.Model)):
        returned, *arguments = state_of(model)
        hints += [returned, *(hint for each in arguments for hint in each)]
    found = set()
    for hint in hints:
        classes_within(hint, found)
    paths = {f"{kind.__module__}:{kind.__qualname__}" for kind in found}
    assert len(paths) > 50
    assert {path for path in paths if stored_name(path) == path} == set()


@pytest.mark.parametrize("path", ["patrol:Patrol", "kind.robot:Robot", "hil.models.robot:Robots"])
def test_a_name_leads_back_to_its_class(path):
    assert class_path(stored_name(path)) == path


def test_a_new_recording_holds_no_path_into_hil(write):
    rover = {"id": "rover", "kind": "robot", "at": [1, 1], "goal": [8, 8], "sensors": [{"type": "odometry"}]}
    walker = {"id": "walker", "kind": "pedestrian", "at": [5, 5]}
    hil.Run(write("s.yaml", room(rover, walker, duration=21)), record="r.mcap").wait()
    recording = hil.Recording("r.mcap")
    [checkpoint] = recording.items("log/checkpoint")
    stored = recording.header.model_dump_json() + zlib.decompress(base64.b64decode(checkpoint.body["base64"])).decode()
    assert all(name in stored for name in ("kind.robot", "sensor.odometry", "state.tracks"))
    assert "hil.core" not in stored
    assert "hil.models" not in stored
    assert recording.scenario.entries[0].body.model == "hil.models.robot:Robots"

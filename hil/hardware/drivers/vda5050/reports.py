"""What a master reads in a real vehicle's messages.

Real vehicles differ from the schemas in many ways, and a dropped message could hold an emergency stop. So each value
is read separately, and a null or meaningless value counts as absent. A state is unreadable in only two cases: it is
not a JSON object, or it does not say whether the emergency stop is active.
"""

import contextlib
import json
import math
import re
from dataclasses import dataclass
from typing import Any

from hil.core.settings import FARTHEST
from hil.hardware.drivers.vda5050.messages import ENDED_STATUSES
from hil.hardware.parsing.timestamps import from_iso

_FASTEST = 100.0  # m/s
_LONGEST_TEXT = 500
_ACTIVE_STOP = re.compile(rb'"e_?stop"\s*:\s*(true|"(?!none")[a-z_]+")', re.IGNORECASE)


class Unreadable(Exception):
    """A message cannot be read. The argument is the reason."""


@dataclass(frozen=True)
class Position:
    x: float
    y: float
    theta: float | None
    map_id: str
    """Empty if the vehicle names no map."""
    is_initialized: bool | None
    velocity: tuple[float, float] | None
    """The velocity as the vehicle reports it. The standard asks for the vehicle's own coordinate frame."""
    stamp: float | None


@dataclass(frozen=True)
class ActionReport:
    id: str
    type: str
    status: str

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED_STATUSES


@dataclass(frozen=True)
class ErrorReport:
    type: str
    description: str
    is_fatal: bool
    is_about_an_action: bool


@dataclass(frozen=True)
class StateReport:
    order_id: str
    order_update_id: float | None
    last_node_id: str
    node_ids: tuple[str, ...]
    """The nodes that are still to come."""
    actions: tuple[ActionReport, ...]
    errors: tuple[ErrorReport, ...]
    driving: bool
    paused: bool | None
    mode: str
    emergency_stop: bool
    field_violation: bool


def read_object(data: bytes) -> dict[str, Any]:
    """A message without its nulls. The keys are in lower case and without underscores."""
    try:
        body = json.loads(data.decode("utf-8-sig", "replace").rstrip("\0"), object_hook=_normalized, strict=False)
    except (ValueError, RecursionError):
        raise Unreadable("it is not JSON") from None
    if not isinstance(body, dict):
        raise Unreadable("it is not a JSON object")
    return body


def mentions_emergency_stop(data: bytes) -> bool:
    """True if an unreadable state, such as a truncated state, still shows an active emergency stop."""
    return _ACTIVE_STOP.search(data) is not None


def read_is_online(body: dict[str, Any]) -> bool:
    word = _word(body.get("connectionstate"))
    if not word:
        raise Unreadable("it has no connectionState")
    return word == "ONLINE"


def read_position(body: dict[str, Any]) -> Position | None:
    position = _object(body.get("agvposition"))
    x = _number(position.get("x"), FARTHEST)
    y = _number(position.get("y"), FARTHEST)
    if x is None or y is None:
        return None
    theta = _number(position.get("theta"))
    velocity = _object(body.get("velocity"))
    ahead = _number(velocity.get("vx"), _FASTEST)
    return Position(
        x=x,
        y=y,
        theta=None if theta is None else math.remainder(theta, math.tau),
        map_id=_text(position.get("mapid")),
        is_initialized=_flag(position.get("positioninitialized")),
        velocity=None if ahead is None else (ahead, _number(velocity.get("vy"), _FASTEST) or 0.0),
        stamp=_stamp(_text(body.get("timestamp"))),
    )


def read_state(body: dict[str, Any]) -> StateReport:
    safety = _object(body.get("safetystate"))
    if "estop" not in safety:
        raise Unreadable("it has no safetyState.eStop")
    stop = safety["estop"]
    # Vehicles that are built on ROS messages send an empty string for what they never fill in.
    is_released = _flag(stop) is False or (isinstance(stop, str) and _word(stop) in ("NONE", ""))
    return StateReport(
        order_id=_text(body.get("orderid")),
        order_update_id=_number(body.get("orderupdateid")),
        last_node_id=_text(body.get("lastnodeid")),
        node_ids=tuple(_text(node.get("nodeid")) for node in _objects(body.get("nodestates"))),
        actions=tuple(map(_action, _objects(body.get("actionstates")))),
        errors=tuple(map(_error, _objects(body.get("errors")))),
        driving=bool(_flag(body.get("driving"))),
        paused=_flag(body.get("paused")),
        mode=_word(body.get("operatingmode")),
        emergency_stop=not is_released,
        field_violation=bool(_flag(safety.get("fieldviolation"))),
    )


def _action(action: dict[str, Any]) -> ActionReport:
    kind = action.get("actiontype", action.get("actionname"))
    return ActionReport(_text(action.get("actionid")), _text(kind), _word(action.get("actionstatus")))


def _error(error: dict[str, Any]) -> ErrorReport:
    keys = [_word(reference.get("referencekey")) for reference in _objects(error.get("errorreferences"))]
    return ErrorReport(
        type=_text(error.get("errortype")) or "an error",
        description=_text(error.get("errordescription")),
        is_fatal=_word(error.get("errorlevel")) in ("FATAL", "CRITICAL"),
        is_about_an_action="ACTIONID" in keys,
    )


def _normalized(body: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("_", ""): value for key, value in body.items() if value is not None}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    """Some encoders write a list with one item as only that item, and an empty list as an empty object."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict) and item]


def _text(value: object) -> str:
    return str(value)[:_LONGEST_TEXT] if isinstance(value, str | int) else ""


def _word(value: object) -> str:
    return _text(value).strip().upper().replace("_", "")


def _flag(value: object) -> bool | None:
    return {"TRUE": True, "1": True, "FALSE": False, "0": False}.get(_word(value))


def _number(value: object, largest: float = 2.0**32) -> float | None:
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        with contextlib.suppress(ValueError, OverflowError):
            number = float(value)
            if abs(number) <= largest:
                return number
    return None


def _stamp(timestamp: str) -> float | None:
    """None for a timestamp in whole seconds, because the time of arrival is more precise."""
    return from_iso(timestamp) if "." in timestamp else None

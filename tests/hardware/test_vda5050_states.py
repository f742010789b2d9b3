"""What the master makes of the states of real vehicles."""

import json

import pytest

from hil.hardware.driver import Packet
from hil.hardware.drivers.vda5050.master import Vda5050Master
from tests.hardware.bench import settings_of

POSITION = {"x": 1, "y": 2, "theta": 0, "mapId": "map", "positionInitialized": True}
STATE = {
    "headerId": 1,
    "timestamp": "2026-01-01T10:00:00.6046930Z",
    "version": "2.0.0",
    "orderId": "",
    "orderUpdateId": 0,
    "lastNodeId": "",
    "lastNodeSequenceId": 0,
    "nodeStates": [],
    "edgeStates": [],
    "actionStates": [],
    "errors": [],
    "driving": False,
    "operatingMode": "AUTOMATIC",
    "batteryState": {"batteryCharge": 80, "charging": False},
    "safetyState": {"eStop": "NONE", "fieldViolation": False},
    "agvPosition": POSITION,
}
STOPPED = {"safetyState": {"eStop": "MANUAL", "fieldViolation": None}}
ODDITIES = [
    {"errors": [{"errorType": "dust", "errorLevel": "WARNING", "errorDescription": None, "errorReferences": None}]},
    {"errors": [{"errorType": 7, "errorReferences": [{"referenceKey": "code", "referenceValue": 7}]}, None]},
    {"errors": {}, "nodeStates": {}, "loads": None, "information": 3},
    {"batteryState": {"batteryCharge": float("nan")}, "velocity": {"vx": float("inf"), "vy": None}},
    {"orderUpdateId": -1, "lastNodeSequenceId": 0.0, "lastNodeId": 12, "driving": 0, "paused": "false"},
    {"actionStates": [{"actionId": "a" * 9000, "actionStatus": None}], "timestamp": 1767261600},
    {"operatingMode": "", "agvPosition": POSITION | {"mapId": ""}, "safetyState": {"eStop": ""}},
    {"operatingMode": "semi_automatic", "safetyState": {"estop": "none"}},
    {"agvPosition": {"x": "1.0", "y": 2.0, "theta": None, "localizationScore": None}},
    *({key: None} for key in STATE if key not in ("safetyState", "agvPosition")),
]


def hear(*messages, retained=False):
    """Returns the master, and the positions in the last message."""
    master = Vda5050Master(settings_of("vda5050", manufacturer="lab", serial_number="a1"))
    master.opened(0)
    for message in messages:
        data = message if isinstance(message, bytes) else json.dumps(message).encode()
        poses = master.received(Packet(data, "uagv/v2/lab/a1/state", retained), 0.1)
    return master, [(pose.x, pose.y) for pose in poses]


def test_oddities_neither_stop_a_vehicle_nor_hide_its_emergency_stop():
    for oddity in ODDITIES:
        master, places = hear(STATE | oddity)
        assert (master.available, master.errors, places) == (True, 0, [(1, 2)]), oddity
        master, _ = hear(STATE, STATE | oddity | STOPPED)
        assert (master.available, master.unavailable_because) == (False, "its emergency stop is active"), oddity


@pytest.mark.parametrize(
    "message",
    [
        STATE | STOPPED | {"agvPosition": {"x": None, "y": "?"}},
        STATE | {"safetyState": {"eStop": True}},
        STATE | {"safetyState": {"e_stop": "autoAck"}},
        STATE | {"safetyState": {"eStop": ["REMOTE"]}},
        json.dumps(STATE | STOPPED).encode()[:-20],
        b"\xef\xbb\xbf" + json.dumps(STATE | STOPPED).encode().replace(b"2.0.0", b"T\xfcr\n"),
    ],
)
def test_an_emergency_stop_counts_in_any_form(message):
    assert hear(STATE, message)[0].unavailable_because == "its emergency stop is active"
    assert hear(STATE, message, STATE)[0].available


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"operatingMode": "MANUAL"}, "it is in MANUAL mode"),
        ({"errors": [{"errorType": "motor", "errorLevel": "FATAL", "errorDescription": None}]}, "fatal error motor"),
        ({"errors": {"errorType": "motor", "errorLevel": "fatal"}}, "fatal error motor"),
    ],
)
def test_a_vehicle_that_cannot_take_orders_is_unavailable(change, reason):
    master, _ = hear(STATE | change)
    assert (master.available, reason in master.unavailable_because, bool(master.alerts)) == (False, True, True)


@pytest.mark.parametrize(
    ("change", "retained"),
    [({"mapId": "attic"}, False), ({"positionInitialized": False}, False), ({"x": 1e300}, False), ({}, True)],
)
def test_a_position_that_cannot_be_trusted_is_no_pose(change, retained):
    master, places = hear(STATE | {"agvPosition": POSITION | change}, retained=retained)
    assert (places, master.errors) == ([], 1)

"""An injected `jam` on a real door, against a relay that shares no code with the driver. Time is simulated."""

import pytest

from hil.hardware.driver import Packet

MAPPING = {
    "driver": "mqtt-mapping",
    "read": {"online": {"topic": "up"}, "relay": {"topic": "relay"}},
    "send": {"open": {"topic": "in", "payload": "1"}, "close": {"topic": "in", "payload": "0"}},
}
DOOR = {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]], "opens_in": 5, "stays_open": 0.5}
STAYS = {"id": "person", "kind": "pedestrian", "at": [4.2, 5]}
LEAVES = STAYS | {"goal": [0.5, 5]}


class Relay:
    """It notes when it is switched."""

    def __init__(self):
        self.state = b"0"
        self.switched_at = []

    def topics(self):
        return ["in"]

    def tick(self, now):
        pass

    def received(self, packet, now):
        if packet.data != self.state:
            self.state = packet.data
            self.switched_at.append(now)

    def take_output(self):
        return [Packet(b"online", "up"), Packet(self.state, "relay")]


@pytest.mark.parametrize(
    ("person", "jam_at", "switched_at"),
    [(STAYS, 1, [0]), (LEAVES, 1, [0, 6]), (STAYS, 0, [5])],
    ids=["it goes on opening", "its closing waits", "its opening waits"],
)
def test_the_last_command_stands_during_a_jam(loop_of, person, jam_at, switched_at):
    faults = [{"jam": {"agent": "gate", "at": jam_at, "lasts": 5}}]
    relay = Relay()
    loop_of({"gate": MAPPING}, DOOR, person, faults=faults).run(relay)
    assert relay.switched_at == pytest.approx(switched_at, abs=0.5)

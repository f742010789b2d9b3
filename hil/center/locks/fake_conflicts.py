"""Keeps `hil fake` away from real devices on a broker that others use.

- It listens before the fake connects, and refuses topics on which anything is said or retained.
- It goes on listening, and silences the fake for good when another sender turns up.
- A fake controller would drive whatever it hears. So it hears only the states of a run that expects it.
- It withdraws what the fake has retained, which a later run would take for a real device's state.
"""

import contextlib
import hashlib
import threading
import time
from collections import deque
from typing import Any, Self

from hil.center.locks.announcements import PREFIX, Announcement, Announcer, Peer, denied
from hil.center.locks.broker import use_of
from hil.center.locks.machine import describe_holder
from hil.core.errors import InputError
from hil.hardware.driver import Driver, Fake, Packet
from hil.hardware.drivers.mqtt_robot import MqttRobotSettings
from hil.hardware.drivers.vda5050.channel import Vda5050Settings
from hil.hardware.links import Link, LinkEvent, Listener
from hil.hardware.parsing.json_fields import read_json, read_numbers, scalar_at
from hil.wire.broker import Broker
from hil.wire.topics import matches

LISTEN_FIRST = 2.0  # seconds

_RETAINED_BY_FAKES = f"{PREFIX}retained/"
_MOST_UNECHOED = 1000
_LONGEST_DELAY = 2.0  # seconds by which one state may be later on its way than the next
_MOST_STATES_PER_SECOND = 100


def fake_announcement(driver: Driver[Any]) -> Announcement:
    return Announcement(role="fake", owner="", holder=describe_holder(), devices=(use_of("", driver),))


class FakeConflictCheck(Link):
    """It stands between a fake and its link. Entering raises `InputError` if the topics are in use."""

    def __init__(self, driver: Driver[Any], fake: Fake[Any], link: Link, broker: Broker) -> None:
        self.name = link.name
        self.objection: str | None = None
        """Why the fake has been silenced."""
        self._driver = driver
        self._link = link
        self._broker = broker
        self._inputs = fake.topics()
        self._topics = list(dict.fromkeys([*driver.topics(), *self._inputs]))
        self._will = fake.will()
        self._announcer = Announcer(broker, fake_announcement(driver), self._on_peer)
        self._listener: Listener | None = None
        self._states = _RunStates(driver)
        self._lock = threading.Lock()
        self._unechoed = deque[tuple[str, bytes]](maxlen=_MOST_UNECHOED)
        self._written: set[str] = set()
        self._retained: dict[str, bytes] = {}
        """The fake's last message on each topic that it retains, unless another's has followed."""
        self._of_other_fakes: set[str] = set()
        self._left_by_fakes: dict[str, bytes] = {}
        self._found: list[Packet] = []
        """What was retained before the fake connected."""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.callback(self._announcer.close)
            if not self._announcer.open():
                remedy = "Use an account that may, or leave out --broker."
                raise InputError(f"{denied(self._broker)} So no run could tell the fake from a real device. {remedy}")
            if rival := self._announcer.find_rival(self._is_rival):
                raise self._refusal(f"they are in use by {rival.announcement.holder}")
            self._listen()
            self._announcer.hold()
            # The fake has its own connection. If its first message overtook the announcement, another fake that
            # shares its status topic would take that message for a real device's.
            self._wait_for_the_broker()
            stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        # After this round trip, any message that a real device has retained is known. Such a message must stay.
        self._wait_for_the_broker()
        shared = self._topics_of_living_fakes()
        with self._lock:
            for topic in self._retained.keys() - shared:
                self._announcer.publish(topic, b"")
            for topic in self._written - shared:
                self._announcer.publish(_record_topic(topic), b"")
        self._announcer.close()

    def open(self, listener: Listener) -> None:
        def pass_on(event: LinkEvent, now: float) -> None:
            if not (isinstance(event, Packet) and self._driver.role == "controller"):
                listener(event, now)

        self._listener = listener
        self._link.open(pass_on)

    def write(self, packet: Packet) -> None:
        with self._lock:
            if self.objection is not None:
                return
            self._written.add(packet.topic)
            self._unechoed.append((packet.topic, packet.data))
            if packet.retained:
                self._retained[packet.topic] = packet.data
                self._record(packet)
            self._link.write(packet)

    def close(self) -> None:
        self._link.close()

    def check(self) -> None:
        if self.objection is not None:
            raise self._refusal(self.objection)

    def _wait_for_the_broker(self) -> None:
        """The broker works in order, so after this it has handled all that the announcer has sent."""
        self._announcer.publish_and_wait(_RETAINED_BY_FAKES + self._announcer.id, b"")

    def _refusal(self, reason: str) -> InputError:
        remedy = "Give the fake other topics with --set, or leave out --broker."
        return InputError(f"a fake cannot have these topics on {self._broker.url}: {reason}. {remedy}")

    def _is_rival(self, other: Announcement) -> bool:
        own = frozenset(self._driver.topics())
        if other.role == "fake":
            return any(device.topics == own for device in other.devices)
        return any(device.reads_any(self._topics) and not device.expect_fake for device in other.devices)

    def _listen(self) -> None:
        will = self._driver.will()  # An idle VDA 5050 vehicle shows only on the topic of its will.
        filters = [f"{_RETAINED_BY_FAKES}+", *self._topics, *([will.topic] if will else [])]
        self._announcer.watch(list(dict.fromkeys(filters)), self._on_packet)
        deadline = time.monotonic() + LISTEN_FIRST
        while time.monotonic() < deadline and self.objection is None:
            time.sleep(0.02)
        self.check()
        for packet in list(self._found):
            is_a_fakes = _digest(packet.data) in self._left_by_fakes.get(_record_topic(packet.topic), b"").split()
            if not (is_a_fakes or packet.topic in self._of_other_fakes):
                remedy = f"If no device is there, clear it with `mosquitto_pub -r -n -t {packet.topic}`"
                raise self._refusal(f"a message is retained on {packet.topic}. {remedy}")

    def _record(self, packet: Packet) -> None:
        """Publish hashes of what this fake retains. If it is killed, the next fake can recognise those messages."""
        payloads = [each.data for each in (packet, self._will) if each is not None and each.topic == packet.topic]
        self._announcer.publish(_record_topic(packet.topic), b" ".join(map(_digest, payloads)))

    def _topics_of_living_fakes(self) -> set[str]:
        fakes = [peer.announcement for peer in self._announcer.peers() if peer.announcement.role == "fake"]
        return {topic for fake in fakes for device in fake.devices for topic in device.topics}

    def _on_peer(self, peer: Peer) -> None:
        """Another fake's topics are no conflict: the fakes of two parts of one device share its status topic."""
        if peer.announcement.role == "fake" and peer.announcement.since is not None:
            self._of_other_fakes.update(*(device.topics for device in peer.announcement.devices))

    def _run(self) -> tuple[str | None, bool]:
        """The id of the run that has this device, and whether it expects a fake."""
        own = frozenset(self._driver.topics())
        for peer in self._announcer.peers():
            if peer.announcement.role == "run" and peer.announcement.since is not None:
                for device in peer.announcement.devices:
                    if device.topics == own:
                        return peer.id, device.expect_fake
        return None, False

    def _on_packet(self, packet: Packet) -> None:
        if packet.topic.startswith(_RETAINED_BY_FAKES):
            self._left_by_fakes[packet.topic] = packet.data
        elif not packet.data or self._is_own(packet):
            return
        elif self._driver.role == "controller":
            self._on_controllers_topic(packet)
        elif self._listener is None and packet.retained:
            self._found.append(packet)
        elif packet.topic in self._of_other_fakes:
            return
        elif not self._is_input(packet.topic) or (self._listener is None and not self._run()[1]):
            self._silence_fake(packet)

    def _on_controllers_topic(self, packet: Packet) -> None:
        run, is_expected = self._run()
        if self._is_input(packet.topic):
            if packet.retained or not self._states.accepts(packet, run, time.monotonic()):
                self._silence_fake(packet)
            elif is_expected and self._listener is not None:
                self._listener(packet, time.monotonic())
        elif any(matches(pattern, packet.topic) for pattern in self._topics):
            if not packet.retained:
                self._silence_fake(packet)
        elif run is None and scalar_at(read_json(packet.data), "connectionState") == "ONLINE":
            self._silence_fake(packet)

    def _is_input(self, topic: str) -> bool:
        return topic not in self._written and any(matches(pattern, topic) for pattern in self._inputs)

    def _is_own(self, packet: Packet) -> bool:
        with self._lock:
            if packet.topic not in self._written:
                return False
            if self._will is not None and (packet.topic, packet.data) == (self._will.topic, self._will.data):
                return True
            if packet.retained:  # It is sent again after a reconnection, and may be from the broker's disk.
                return True
            try:
                self._unechoed.remove((packet.topic, packet.data))
            except ValueError:
                return False
            return True

    def _silence_fake(self, packet: Packet) -> None:
        with self._lock:
            self._retained.pop(packet.topic, None)
            self.objection = self.objection or f"something else publishes on {packet.topic}, and may be a real device"


class _RunStates:
    """Tells a run's states from a real robot's. MQTT names no sender, so this follows a counter in the states."""

    def __init__(self, driver: Driver[Any]) -> None:
        self._counter: tuple[str, float] | None = None
        """The field, and how fast it can grow."""
        if isinstance(driver.settings, MqttRobotSettings):
            self._counter = (driver.settings.fields.t, 1.0)
        elif isinstance(driver.settings, Vda5050Settings):
            self._counter = ("headerId", _MOST_STATES_PER_SECOND)
        self._run: str | None = None
        self._count = self._counted_at = 0.0

    def accepts(self, packet: Packet, run: str | None, now: float) -> bool:
        if self._counter is None:
            return run is not None
        field, rate = self._counter
        [count] = read_numbers(packet.data, field)
        if count is None:
            return False
        most = rate * (now - self._counted_at + _LONGEST_DELAY)
        if run not in (None, self._run):
            self._run = run
        elif self._run is None or not 0 <= count - self._count <= most:
            return False
        self._count = count
        self._counted_at = now
        return True


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest()[:24].encode()


def _record_topic(topic: str) -> str:
    return _RETAINED_BY_FAKES + _digest(topic.encode()).decode()

import asyncio
import contextlib
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymodbus.server import ModbusSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice

from hil.hardware.driver import Packet
from hil.hardware.drivers.modbus_relay import ModbusRelay
from hil.hardware.fakes.modbus_relay import FakeModbusRelay
from hil.hardware.links.pty import PtyLink
from hil.hardware.links.serial import SerialLink
from hil.hardware.readings import DoorPosition, MoveDoor, Switch
from tests.hardware.bench import InMemory, Wired, against_fake, settings_of, written

ON, OFF = Switch("relay", True), Switch("relay", False)
OPEN, CLOSED = DoorPosition("open", 1), DoorPosition("closed", 0)
RELAY_ON, RELAY_OFF = bytes.fromhex("01 05 00 00 FF 00 8C 3A"), bytes.fromhex("01 05 00 00 00 00 CD CA")
READ_RELAYS, ONE_AND_SEVEN = bytes.fromhex("01 01 00 00 00 08 3D CC"), bytes.fromhex("01 01 01 41 91 B8")
READ_INPUTS, NO_INPUTS = bytes.fromhex("01 02 00 00 00 08 79 CC"), bytes.fromhex("01 02 01 00 A1 88")
PULSE, BAD_VALUE = bytes.fromhex("01 05 02 00 00 07 8D B0"), bytes.fromhex("01 85 03 02 91")


def board(**keys):
    return settings_of("modbus-relay", **{"port": "unused", **keys})


def exchange(driver, now, request, reply):
    driver.tick(now)
    assert written(driver) == [request]
    return driver.received(Packet(reply), now)


@pytest.mark.parametrize(("relay", "expected"), [(1, ON), (2, OFF), (7, ON), (8, OFF)])
def test_reading_the_relays(relay, expected):
    assert exchange(ModbusRelay(board(relay=relay)), 0, READ_RELAYS, ONE_AND_SEVEN) == [expected]


@pytest.mark.parametrize(("invert", "expected"), [(False, OPEN), (True, CLOSED)])
def test_reading_the_contact_gives_changes_only(invert, expected):
    driver = ModbusRelay(board(contact=1, invert=invert))
    assert [exchange(driver, now, READ_INPUTS, NO_INPUTS) for now in (0, 0.2)] == [[expected], []]


@pytest.mark.parametrize(
    ("keys", "wish", "frame", "alerts"),
    [
        ({}, True, RELAY_ON, []),
        ({}, False, RELAY_OFF, ["relay 1 did not switch off"]),
        ({"pulse": 0.7}, True, PULSE, []),
    ],
)
def test_a_write_is_sent_once_and_read_back(keys, wish, frame, alerts):
    driver = ModbusRelay(board(relay=1, **keys))
    driver.command(MoveDoor(wish), 0)
    assert exchange(driver, 0, frame, frame) == []
    driver.command(MoveDoor(wish), 0.01)
    assert exchange(driver, 0.01, READ_RELAYS, ONE_AND_SEVEN) == [ON]
    assert driver.alerts == alerts


def test_a_refusal_reaches_the_operator():
    driver = ModbusRelay(board(relay=1))
    driver.command(MoveDoor(True), 0)
    exchange(driver, 0, RELAY_ON, BAD_VALUE)
    assert driver.alerts == ["relay 1 was not switched, as function 5 was refused: bad value"]


def test_a_stop_withdraws_a_write_that_is_waiting_for_the_line():
    driver = ModbusRelay(board(relay=1))
    driver.tick(0)
    driver.command(MoveDoor(True), 0)
    driver.stop(0)
    driver.tick(0.5)
    driver.tick(0.6)
    assert written(driver) == [READ_RELAYS, READ_RELAYS]


def test_the_echo_of_a_write_does_not_free_the_line():
    driver = ModbusRelay(board(relay=1))
    exchange(driver, 0, READ_RELAYS, READ_RELAYS + ONE_AND_SEVEN)
    driver.command(MoveDoor(False), 0.01)
    exchange(driver, 0.01, RELAY_OFF, RELAY_OFF)
    driver.tick(0.1)
    assert written(driver) == []
    driver.received(Packet(RELAY_OFF), 0.1)
    driver.tick(0.101)
    assert written(driver) == []  # the silence between frames
    exchange(driver, 0.11, READ_RELAYS, b"")


def test_the_fake_answers_as_documented():
    fake = FakeModbusRelay(board(relay=1))
    for request, reply in [
        (READ_INPUTS, NO_INPUTS),
        (PULSE, PULSE),
        (bytes.fromhex("01 05 00 06 FF 00 6C 3B"),) * 2,
        (READ_RELAYS, ONE_AND_SEVEN),
        (bytes.fromhex("01 0F 00 00 00 08 01 FF BE D5"), bytes.fromhex("01 0F 00 00 00 08 54 0D")),
        (READ_RELAYS, bytes.fromhex("01 01 01 FF 11 C8")),
    ]:
        fake.received(Packet(b"\xff\x01" + request), 0)
        assert written(fake) == [reply]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.binary(max_size=20) | st.sampled_from([READ_RELAYS, NO_INPUTS, ONE_AND_SEVEN[:4], b"\1" * 99])))
def test_no_noise_hides_the_reply_wherever_the_stream_is_split(noise):
    stream = b"".join(noise)[-150:] + ONE_AND_SEVEN
    for cut in range(len(stream)):
        driver = ModbusRelay(board(relay=1))
        assert exchange(driver, 0, READ_RELAYS, stream[:cut]) + driver.received(Packet(stream[cut:]), 0) == [ON]
        assert len(driver._heard) <= 64


def test_endless_noise_is_not_kept():
    driver = ModbusRelay(board(relay=1))
    exchange(driver, 0, READ_RELAYS, b"\1" * 100_000)
    assert len(driver._heard) <= 64


@pytest.mark.parametrize("echoes", [False, True])
def test_a_pulse_opens_the_fake_door(echoes):
    wired = InMemory(board(relay=3, contact=2, pulse=1, stale_after=10))
    wired.fake.echoes = echoes
    with wired:
        wired.arm()
        wired.until(lambda: len(wired.readings) == 5, MoveDoor(True))
    assert (wired.readings[:2], set(wired.readings[2:])) == ([OFF, CLOSED], {ON, OPEN, OFF})
    assert sum(frame[1] == 5 for frame in wired.sent) == 1


def test_an_echo_with_no_board_behind_it_is_no_success():
    wired = InMemory(board(relay=1))
    wired.fake.echoes, wired.fake.is_powered = True, False
    with wired:
        wired.device.driver.command(MoveDoor(True), 0)
        wired.until(lambda: "only the adapter's echo" in wired.problem, MoveDoor(True))
    assert wired.readings == []


def test_one_request_is_in_flight_and_it_recovers_from_a_silence():
    with InMemory(board(relay=1, contact=1, stale_after="500ms")) as wired:
        wired.until(lambda: wired.problem is None)
        wired.fake.is_powered, before, since = False, len(wired.sent), wired.now
        wired.until(lambda: wired.problem == "it is not online")
        assert len(wired.sent) - before <= 1 + (wired.now - since) / 0.25
        wired.fake.is_powered, wired.readings = True, []
        wired.until(lambda: wired.problem is None)
        assert set(wired.readings) == {OFF, CLOSED}


@contextlib.contextmanager
def pymodbus_server():
    """Its RTU server, on one of two pseudo-terminals that are joined back to back. Gives the other one's name."""

    async def start():
        coils, inputs = (SimData(0, values=[on] + [False] * 15, datatype=DataType.BITS) for on in (False, True))
        registers = [SimData(0, datatype=DataType.REGISTERS)]
        server = ModbusSerialServer(SimDevice(1, ([coils], [inputs], registers, registers)), port=far.name)
        await server.serve_forever(background=True)
        return server

    near, far, loop = PtyLink(), PtyLink(), asyncio.new_event_loop()
    near.open(lambda event, _: isinstance(event, Packet) and far.write(event))
    far.open(lambda event, _: isinstance(event, Packet) and near.write(event))
    with contextlib.closing(near), contextlib.closing(far), contextlib.closing(loop):
        server = loop.run_until_complete(start())
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield near.name
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.run_until_complete(server.shutdown())


def test_it_works_the_server_of_pymodbus():
    with pymodbus_server() as port, Wired(board(port=port, relay=2, contact=1, stale_after=10)) as wired:
        wired.arm()
        wired.until(lambda: ON in wired.readings, MoveDoor(True))
        wired.until(lambda: wired.readings[-1] == OFF, MoveDoor(False))
    assert (wired.readings, wired.device.driver.alerts) == ([OFF, CLOSED, ON, OFF], [])


@pytest.mark.realtime
def test_a_board_without_the_pulse_says_so():
    with pymodbus_server() as port, Wired(board(port=port, relay=1, pulse=1, stale_after=10)) as wired:
        wired.arm()
        wired.until(lambda: wired.device.driver.alerts, MoveDoor(True))
    assert "relay 1 was not switched" in wired.device.driver.alerts[0]


def test_a_switch_at_each_end():
    driver = ModbusRelay(board(contact=1, open_contact=2))
    first, second, both = map(bytes.fromhex, ["01 02 01 01 60 48", "01 02 01 02 20 49", "01 02 01 03 E1 89"])
    replies = [first, NO_INPUTS, second, NO_INPUTS, both]
    readings = [exchange(driver, now / 5, READ_INPUTS, reply)[0] for now, reply in enumerate(replies)]
    assert [reading.state for reading in readings[:4]] == ["closed", "opening", "open", "closing"]
    assert ([reading.open for reading in readings], readings[-1].unknown_after) == ([0, 0, 1, 0, 0], 2)


@pytest.mark.parametrize(
    ("keys", "line"), [({}, ("N", 1)), ({"parity": "even"}, ("E", 1)), ({"stop_bits": 2}, ("N", 2))]
)
def test_the_parity_reaches_the_port(keys, line):
    with contextlib.closing(SerialLink(board(port="loop://", relay=1, **keys))._connect()) as port:
        assert (port.parity, port.stopbits) == line


def test_a_bench_with_a_parity_works_against_its_fake():
    with against_fake(board(relay=1, parity="even", stale_after=10)) as (wired, _):
        wired.until(lambda: wired.readings == [OFF])

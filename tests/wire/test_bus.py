"""The contract that both buses keep."""

import asyncio
import contextlib

import pytest

from hil import InputError
from hil.hardware.links.broker_probe import probe_broker
from hil.wire.broker import Broker
from hil.wire.bus import MemoryBroker, MemoryBus
from hil.wire.mosquitto import free_port
from hil.wire.mqtt import MqttBus
from tests.support import LabBroker, Spy


@pytest.fixture(params=["memory", "mqtt"])
def make_bus(request):
    if request.param == "memory":
        shared = MemoryBroker()
        return lambda prefix="hil/a/": MemoryBus(shared, prefix)
    address = request.getfixturevalue("broker").address
    return lambda prefix="hil/a/": MqttBus(address, prefix)


@contextlib.asynccontextmanager
async def opened(bus, *filters):
    bus.heard = []
    await bus.open(lambda topic, payload, retained: bus.heard.append((topic, payload, retained)))
    try:
        await bus.subscribe(filters)
        yield bus
    finally:
        await bus.close()


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.002)


async def heard_before_the_end(sender, receiver):
    sender.publish("end", b"")
    await until(lambda: receiver.heard and receiver.heard[-1][0] == "end")
    return [(topic, payload) for topic, payload, _ in receiver.heard[:-1]]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("move/hall/robot/+", ["move/hall/robot/r"]),
        ("move/+/robot/+", ["move/hall/robot/r", "move/yard/robot/r"]),
        ("move/hall/#", ["move/hall/robot/r", "move/hall/pedestrian/人", "move/hall"]),
        ("move/+", ["move/hall"]),
    ],
)
def test_filters(make_bus, pattern, expected):
    async def main():
        async with opened(make_bus()) as sender, opened(make_bus(), pattern, "end") as receiver:
            for topic in (
                "move/hall/robot/r",
                "move/yard/robot/r",
                "move/hall/pedestrian/人",
                "move/hall",
                "service/x",
            ):
                sender.publish(topic, b"")
            return await heard_before_the_end(sender, receiver)

    assert [topic for topic, _ in asyncio.run(main())] == expected


def test_payloads_arrive_whole_and_in_order(make_bus):
    payloads = [b"", bytes(range(256)) * 3900, *(b"%d" % number for number in range(500))]

    async def main():
        async with opened(make_bus()) as sender, opened(make_bus(), "t", "end") as receiver:
            for payload in payloads:
                sender.publish("t", payload)
            return await heard_before_the_end(sender, receiver)

    assert [payload for _, payload in asyncio.run(main())] == payloads


def test_a_bus_hears_neither_itself_nor_another_run(make_bus):
    async def main():
        async with (
            opened(make_bus(), "t", "end") as own,
            opened(make_bus("hil/b/")) as other_run,
            opened(make_bus()) as peer,
        ):
            own.publish("t", b"own")
            other_run.publish("t", b"other run")
            await own.subscribe(["u"])  # By now the broker has dealt with both.
            await other_run.subscribe(["u"])
            peer.publish("t", b"peer")
            assert own.reachable
            return await heard_before_the_end(peer, own)

    assert asyncio.run(main()) == [("t", b"peer")]


def test_after_each_restart_it_resubscribes_and_sends_nothing_old(broker):
    async def main():
        async with (
            opened(MqttBus(broker.address, "hil/a/")) as sender,
            opened(MqttBus(broker.address, "hil/a/"), "t", "end") as receiver,
        ):
            for _ in range(3):
                broker.kill()
                await until(lambda: not sender.reachable and not receiver.reachable)
                sender.publish("t", b"during the outage")
                broker.start()
                await until(lambda: sender.reachable and receiver.reachable)
            sender.publish("t", b"after")
            return await heard_before_the_end(sender, receiver)

    assert asyncio.run(main()) == [("t", b"after")]
    assert broker.log.read_text().count("New client connected") == 2


def test_a_retained_message_is_marked(broker):
    async def main():
        async with opened(MqttBus(broker.address, "hil/a/"), "t") as bus:
            return bus.heard

    with Spy(broker) as spy:
        spy.publish("hil/a/t", b"old", retain=True)
    assert asyncio.run(main()) == [("t", b"old", True)]


def test_an_unreachable_broker_is_named_with_the_remedy():
    url = f"mqtt://127.0.0.1:{free_port()}"
    with pytest.raises(InputError, match=f"cannot reach the broker at {url}: Connection refused. Start Mosquitto"):
        asyncio.run(MqttBus(Broker(url=url), "hil/a/").open(print))


@pytest.mark.realtime
@pytest.mark.parametrize("no_delay", [True, False])
def test_nagles_algorithm_is_noticed(no_delay):
    with LabBroker(["allow_anonymous true", f"set_tcp_nodelay {str(no_delay).lower()}"]) as broker:
        assert probe_broker(broker.address, "a").uses_nagle is not no_delay

import asyncio
import contextlib

from hil.center.gateway import Gateway
from hil.wire.mqtt import MqttBus
from tests.support import LabBroker
from tests.wire.test_bus import opened, until

PREFIX = "hil/a/"
WANTS = {
    "a": ["move/hall/robot/+"],
    "b": ["move/hall/robot/+", "service/door/+"],
    "c": ["move/+/robot/+", "control/marker/+"],
}
SENT = ["move/hall/robot/r", "move/yard/robot/r", "move/hall/pedestrian/p", "service/door/d", "control/marker/h"]


def test_three_subnets_get_only_what_they_subscribe_to_once_and_in_order():
    async def main(brokers):
        gateway, at_center = Gateway(WANTS), []
        buses = {name: MqttBus(each.address, PREFIX) for name, each in brokers.items()}
        await gateway.open(buses, lambda topic, payload, retained: at_center.append(topic))
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(gateway.close)
            # Each listens to all that reaches its broker, wanted or not.
            spies = {
                name: await stack.enter_async_context(
                    opened(MqttBus(b.address, PREFIX), "move/#", "service/#", "control/marker/+")
                )
                for name, b in brokers.items()
            }
            for number in range(100):
                for topic in SENT:
                    spies["a"].publish(topic, b"%d" % number)
            await until(lambda: len(spies["c"].heard) >= 300)
            spies["c"].publish("move/hall/robot/last", b"")  # Anything that loops would arrive before this.
            await until(lambda: all(spies[name].heard and spies[name].heard[-1][0].endswith("last") for name in "ab"))
            return {
                name: [(topic, payload) for topic, payload, _ in spy.heard] for name, spy in spies.items()
            }, at_center

    with LabBroker() as a, LabBroker() as b, LabBroker() as c:
        heard, at_center = asyncio.run(main({"a": a, "b": b, "c": c}))

    def all_of(*topics):
        return [(topic, b"%d" % number) for number in range(100) for topic in topics]

    assert heard["a"] == [("move/hall/robot/last", b"")]
    assert heard["b"] == [*all_of("move/hall/robot/r", "service/door/d"), ("move/hall/robot/last", b"")]
    assert heard["c"] == all_of("move/hall/robot/r", "move/yard/robot/r", "control/marker/h")
    assert len(at_center) == 501

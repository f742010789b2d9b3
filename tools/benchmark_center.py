"""What the gateway adds to a message's trip, and what 8 hosts in lockstep cost beside a bare MQTT barrier."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gmqtt
import numpy as np

import hil
from hil.center.gateway import Gateway
from hil.wire.broker import Broker
from hil.wire.mosquitto import Mosquitto
from hil.wire.mqtt import MqttBus

HOSTS, ROUNDS = 8, 2000
WORLD = {"bounds": [[0, 0], [20, 20]]}


class Chatter(hil.Agent):
    def step(self, state, me):
        for _ in range(4):
            me.send("chatter", "x" * 40)


class Idle(hil.Agent):
    def step(self, state, me):
        pass


def start_run(folder: str, scenario: dict, bench: dict, *options: str) -> subprocess.Popen:
    Path(folder, "benchmark_center.py").write_text(Path(__file__).read_text())
    Path(folder, "s.yaml").write_text(json.dumps(scenario))
    Path(folder, "b.yaml").write_text(json.dumps(bench))
    command = [sys.executable, "-m", "hil", "run", "s.yaml", "--bench", "b.yaml", "--json", *options]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


async def client(port: int, topic: str, on_message) -> gmqtt.Client:
    made, subscribed = gmqtt.Client(None), asyncio.Event()
    made.on_message = lambda _, __, payload, *___: on_message(payload)
    made.on_subscribe = lambda *_: subscribed.set()
    await made.connect("127.0.0.1", port)
    made.subscribe(topic)
    await subscribed.wait()
    return made


async def listen(near: Mosquitto, far: Mosquitto) -> tuple[dict, dict, list[gmqtt.Client]]:
    """When each message reached a subscriber on its own subnet, and one on the other."""
    before, after = {}, {}
    listeners = [
        await client(side.broker.port, "hil/+/service/#", lambda data, at=at: at.update({data: time.monotonic()}))
        for side, at in ((near, before), (far, after))
    ]
    return before, after, listeners


async def gateway() -> None:
    """A real run, recording on: a host sends 2,000 messages/s to a host on another subnet. One listener times both."""
    agents = [
        {"id": "a", "kind": "service", "period": "2ms", "mind": "benchmark_center:Chatter"},
        {"id": "b", "kind": "service", "mind": "benchmark_center:Idle", "hears": ["chatter"]},
    ]
    with Mosquitto() as near, Mosquitto() as far, tempfile.TemporaryDirectory() as folder:
        before, after, listeners = await listen(near, far)
        hosts = {"b": {"subnet": "far", "agents": ["b"], "local": True}}
        bench = {"broker": near.broker.url, "subnets": {"far": far.broker.url}, "hosts": hosts}
        run = start_run(folder, {"duration": "20s", "world": WORLD, "agents": agents}, bench)
        await asyncio.to_thread(run.communicate)
        for listener in listeners:
            await listener.disconnect()
    show_delay("the gateway in a recorded run", before, after)


async def forward(near: str, far: str) -> None:
    buses = {"near": MqttBus(Broker(url=near), "hil/r/"), "far": MqttBus(Broker(url=far), "hil/r/")}
    await Gateway({"far": ["service/chatter/+"]}).open(buses, lambda *_: None)
    print(flush=True)
    await asyncio.to_thread(sys.stdin.read)


async def gateway_alone() -> None:
    """The same traffic, with no hosts, judge or recorder to share the cores with."""
    with Mosquitto() as near, Mosquitto() as far:
        command = [sys.executable, __file__, near.broker.url, far.broker.url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            before, after, listeners = await listen(near, far)
            sender = await client(near.broker.port, "nothing", None)
            began = time.monotonic()
            for number in range(2000 * 20):
                if (wait := began + number / 2000 - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                sender.publish("hil/r/service/chatter/a", b"%130d" % number)
            await asyncio.sleep(0.5)
            await asyncio.gather(*(each.disconnect() for each in (sender, *listeners)))
    show_delay("the gateway alone", before, after)


def show_delay(what: str, before: dict, after: dict) -> None:
    added = 1000 * np.array([after[data] - before[data] for data in after])
    rate, (p50, p99) = len(before) / 20, np.percentile(added, [50, 99])
    print(f"{what}: {rate:.0f} messages/s, {len(before) - len(after)} lost, adds {p50:.2f} ms (p99 {p99:.2f} ms)")


async def barrier_member(port: int) -> None:
    counts, wake = [0] * (ROUNDS + 1), asyncio.Event()

    def hear(payload: bytes) -> None:
        counts[int(payload)] += 1
        wake.set()

    connection = await client(port, "barrier", hear)
    print(flush=True)
    await asyncio.to_thread(input)
    began = time.monotonic()
    for number in range(ROUNDS):
        connection.publish("barrier", b"%d" % number)
        while counts[number] < HOSTS:
            wake.clear()
            await wake.wait()
    print(ROUNDS / (time.monotonic() - began))
    await connection.disconnect()


def lockstep() -> None:
    """Each host has one robot, which sees all the others."""
    robots = [{"id": f"r{n}", "kind": "robot", "at": [2 + 2 * n, 10], "goal": "random"} for n in range(HOSTS)]
    scenario = {"duration": ROUNDS * 0.02, "world": WORLD, "agents": robots}
    with Mosquitto() as managed, tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, __file__, str(managed.broker.port)]
        members = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(HOSTS)]
        for member in members:
            member.stdout.readline()
        for member in members:
            member.stdin.write(b"\n")
            member.stdin.flush()
        bare = min(float(member.communicate()[0]) for member in members)
        options = ["--clock", "lockstep", "--hosts", str(HOSTS), "--no-record"]
        result = json.load(start_run(folder, scenario, {"broker": managed.broker.url}, *options).stdout)
    assert result["verdict"] in ("pass", "unchecked"), result
    print(
        f"{HOSTS} hosts in lockstep: {ROUNDS / result['wall_seconds']:.0f} rounds/s; bare barrier: {bare:.0f} rounds/s"
    )


if __name__ == "__main__":
    if len(sys.argv) == 2:
        asyncio.run(barrier_member(int(sys.argv[1])))
    elif len(sys.argv) == 3:
        asyncio.run(forward(*sys.argv[1:]))
    else:
        asyncio.run(gateway_alone())
        asyncio.run(gateway())
        lockstep()

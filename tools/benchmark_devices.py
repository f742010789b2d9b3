"""The time from a serial byte to another host, and from a mind's command to the port, beside a bare relay.

Both paths run at once, through one Mosquitto and a pseudo-terminal each, at 50 Hz in each direction. The device speaks
the simplest protocol there is, a number a line, so that the figures are the testbed's and not a codec's.
"""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
import tty
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho
import serial

import hil
from hil.driver import Drive, Driver, Lines, Pose, SerialSettings
from hil.wire.mosquitto import Mosquitto

SECONDS, PERIOD, UNIT = 30, 0.02, 1e-5
TIMES = {"up": {}, "down": {}}
"""In the process at the far end: when each number arrived from the port, and when each was sent to it."""


class Numbers(Driver):
    Settings = SerialSettings
    accepts = Drive

    def opened(self, now):
        self._lines, self._written = Lines(), None

    def received(self, packet, now):
        return [Pose(5 + int(line) * UNIT, 5, 0) for line in self._lines.feed(packet.data)]

    def command(self, command, now):
        if command.w != self._written:
            self._written = command.w
            self.write(b"%d\n" % round(command.w / UNIT))


class Counting(hil.Agent):
    def step(self, state, me):
        number = round(me.t / PERIOD)
        sys.modules["__main__"].TIMES["down"][number] = time.monotonic()  # The run imports its own copy of this file.
        me.drive(0, number * UNIT)


def host(url: str) -> None:
    """`hil host`, noting when each measured pose is handed to the population that tracks it."""
    from hil.core.estimation.perception import Perception
    from hil.core.messages import Source
    from hil.ui.commands.host import host as join

    offer = Perception.offer

    def timed_offer(self, item):
        if getattr(item, "source", None) is Source.MEASURED:
            TIMES["up"][round((item.motion[0, 0] - 5) / UNIT)] = time.monotonic()
        return offer(self, item)

    Perception.offer = timed_offer
    join("mind", url)
    print(json.dumps(TIMES))


def connect(port: str, topic: str, on_payload) -> paho.Client:
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.on_message = lambda _, __, message: on_payload(message.payload)
    client.connect("127.0.0.1", int(port))
    client.subscribe(topic)
    client.loop_start()
    return client


def relay(port: str, path: str) -> None:
    line, lines = serial.Serial(path), Lines()
    client = connect(port, "down", lambda payload: line.write(payload + b"\n"))
    while True:
        for number in lines.feed(line.read(line.in_waiting or 1)):
            client.publish("up", number)


def relay_peer(port: str) -> None:
    client = connect(port, "up", lambda payload: TIMES["up"].update({int(payload): time.monotonic()}))
    number = 0
    while not select.select([sys.stdin], [], [], PERIOD)[0]:
        number += 1
        TIMES["down"][number] = time.monotonic()
        client.publish("down", number)
    print(json.dumps(TIMES))


class Port:
    """The device's end of a pseudo-terminal, with the times at which numbers passed it."""

    def __init__(self) -> None:
        self.fd, self._other = os.openpty()
        tty.setraw(self._other)
        os.set_blocking(self.fd, False)
        self.path, self.lines, self.times = os.ttyname(self._other), Lines(), {"up": {}, "down": {}}

    def fileno(self) -> int:
        return self.fd

    def delays(self, far_end: bytes, direction: str, since: float, until: float) -> np.ndarray:
        far = json.loads(far_end.splitlines()[-1])[direction]
        near = {str(number): at for number, at in self.times[direction].items() if since < at < until}
        return 1000 * np.percentile([abs(far[number] - near[number]) for number in far.keys() & near.keys()], [50, 99])


def play_both_devices(ports: list[Port], run: subprocess.Popen) -> None:
    number, due = 0, time.monotonic()
    while run.poll() is None:
        for port in select.select(ports, [], [], max(due - time.monotonic(), 0))[0]:
            now = time.monotonic()
            port.times["down"] |= dict.fromkeys(map(int, port.lines.feed(os.read(port.fd, 4096))), now)
        if time.monotonic() >= due:
            number, due, port = number + 1, due + PERIOD / 2 * 1.013, ports[number % 2]  # off the steps' own beat
            port.times["up"][number] = time.monotonic()
            os.write(port.fd, b"%d\n" % number)


def main() -> None:
    ours, bare = ports = [Port(), Port()]
    with Mosquitto() as managed, tempfile.TemporaryDirectory() as folder:
        rover = {"id": "rover", "kind": "robot", "at": [5, 5], "mind": "benchmark_devices:Counting"}
        scenario = {"duration": SECONDS, "world": {"bounds": [[0, 0], [10, 10]]}, "agents": [rover]}
        device = {"driver": "benchmark_devices:Numbers", "port": ours.path}
        bench = {"broker": managed.broker.url, "hosts": {"mind": {"agents": ["rover"]}}, "devices": {"rover": device}}
        Path(folder, "benchmark_devices.py").write_text(Path(__file__).read_text())
        Path(folder, "s.yaml").write_text(json.dumps(scenario))
        Path(folder, "b.yaml").write_text(json.dumps(bench))

        def start(*arguments):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            return subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, **pipes)

        mind, peer = start(__file__, "host", managed.broker.url), start(__file__, "relay_peer", managed.broker.port)
        bridge = start(__file__, "relay", managed.broker.port, bare.path)
        run = start("-m", "hil", "run", "s.yaml", "--bench", "b.yaml", "--arm", "--json")
        play_both_devices(ports, run)
        bridge.terminate()
        assert (result := json.load(run.stdout))["verdict"] in ("pass", "unchecked"), result
        far_ends = mind.communicate()[0], peer.communicate(b"\n")[0]
    span = min(ours.times["down"].values()), max(ours.times["down"].values())
    for direction, label in (("up", "serial byte to another host"), ("down", "mind's command to the port")):
        (p50, p99), (bare_p50, bare_p99) = (
            p.delays(far, direction, *span) for p, far in zip(ports, far_ends, strict=True)
        )
        relay_figures = f"bare relay {bare_p50:.2f} ms (p99 {bare_p99:.2f})"
        print(f"{label}: {p50:.2f} ms (p99 {p99:.2f}); {relay_figures}; ratio at p99 {p99 / bare_p99:.1f}")


if __name__ == "__main__":
    role, *arguments = sys.argv[1:] or ["main"]
    {"main": main, "host": host, "relay": relay, "relay_peer": relay_peer}[role](*arguments)

"""What the tests share: real brokers and clients, the command line, and ways to wait for a condition."""

import contextlib
import getpass
import json
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho
import psutil
import pytest

from hil.config.scenario_source import ScenarioSource
from hil.core.engine import Engine
from hil.core.messages import Message
from hil.core.user_code.project import Project
from hil.wire.broker import Broker
from hil.wire.codec import encode_decision
from hil.wire.mosquitto import find_program, free_port
from hil.wire.topics import Log, stream_for

ROOT = Path(__file__).parents[1]
SCENARIOS = ROOT / "scenarios"
LOBBY = SCENARIOS / "lobby.yaml"
PROGRAMS = ROOT / "tests" / "programs"
PASSWORD = "c0rrect h0rse"
HIL = [sys.executable, "-m", "hil"]


def wait_for(condition, timeout=30.0):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.005)
    return value


def thorough(cases):
    """Parameters that only `make test-all` runs."""
    return [pytest.param(*(case if isinstance(case, tuple) else (case,)), marks=pytest.mark.thorough) for case in cases]


def write_yaml(path, content):
    path.write_text(textwrap.dedent(content) if isinstance(content, str) else json.dumps(content, indent=1))
    return path


def room(*agents, duration="10s", size=(10, 10), walls=(), **more):
    """The data of a scenario in one rectangular room."""
    return {"duration": duration, "world": {"bounds": [[0, 0], size], "walls": walls}, "agents": agents, **more}


def hil(*arguments, **options):
    return subprocess.run([*HIL, *map(str, arguments)], capture_output=True, text=True, **options)


@contextlib.contextmanager
def background(*command, **options):
    """A process that is gone afterwards, with all that it started."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    # A shell's background job ignores Ctrl-C, and passes that on.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            for child in descendants(process.pid):
                with contextlib.suppress(psutil.Error):
                    child.kill()
            process.kill()


EARLIER_PROCESSES = set()
"""Those that outlive the test that started them, such as a browser that several share."""


def descendants(pid=None):
    try:
        return [child for child in psutil.Process(pid).children(recursive=True) if child not in EARLIER_PROCESSES]
    except psutil.NoSuchProcess:
        return []


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def host_process(name, parent=None):
    """The local host of this name, among the processes that `parent` started."""
    [host] = [child for child in descendants(parent) if is_alive(child) and child.cmdline()[-1:] == [name]]
    return host


class Simulated:
    """A scenario stepped by one engine, with no bus and no center."""

    def __init__(self, path, assignments=()):
        self.project = Project(Path(path).parent)
        with self.project:
            self._simulate(ScenarioSource.load(path, assignments, project=self.project).scenario)

    def _simulate(self, scenario):
        self.scenario = scenario
        self.engine = Engine(scenario)
        self.items, self.messages, self.decisions = [], [], []
        self._paths = defaultdict(list)
        for output in self.engine.run(scenario.duration_ns):
            self.items += [*output.frames, *output.messages]
            self.messages += output.messages
            self.decisions += output.decisions
            for frame in output.frames:
                for agent, motion in zip(frame.agents, frame.motion, strict=True):
                    self._paths[scenario.names[agent]].append([frame.stamp_ns / 1e9, *motion])

    def path(self, name):
        """[k, 12]: the time, then the columns of a motion array."""
        return np.array(self._paths[name])

    def said(self, subject):
        """(time, sender, body) of each message on a subject."""
        return [(m.stamp_ns / 1e9, m.sender, m.body) for m in self.messages if m.subject == subject]

    def decided(self, agent, stage):
        """(time, details) of each of its decisions at a stage."""
        own = (each for each in self.decisions if (each.agent, each.stage) == (agent, stage))
        return [(each.stamp_ns / 1e9, json.loads(each.json)) for each in own]

    def outcomes(self):
        from hil.analysis.judge import Judge

        with self.project:
            judge = Judge(self.scenario)
            for each in self.decisions:
                record = Message(Log.DECISION.subject, "sim-1", each.stamp_ns, 0, encode_decision(each))
                judge.add(Log.DECISION, record)
            for item in self.items:
                judge.add(stream_for(item, self.scenario), item)
            return judge.finish(self.scenario.duration_ns).outcomes


class LabBroker:
    """A Mosquitto as a lab would have it: started by someone else, with default queues."""

    def __init__(self, settings=("allow_anonymous true", "set_tcp_nodelay true"), address="127.0.0.1", prefix=()):
        self.port = free_port()
        self.url = f"mqtt://{address}:{self.port}"
        self.address = Broker(url=self.url)
        self._lines = [f"listener {self.port} {address}", f"user {getpass.getuser()}", *settings]
        self._prefix = prefix

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.log = Path(self._folder.name, "log")
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
        self._folder.cleanup()

    def start(self):
        config = Path(self._folder.name, "mosquitto.conf")
        config.write_text("\n".join(self._lines) + "\n")
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*self._prefix, find_program(), "-c", config], stderr=log)
        wait_for(lambda: " running" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Spy:
    """A plain paho client that keeps (time, topic, payload) of all that it hears."""

    def __init__(self, broker, *filters):
        self.heard = []
        self._subscribed = threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.on_connect = lambda client, *_: client.subscribe([(each, 0) for each in filters or ["nothing"]])
        self.client.on_subscribe = lambda *_: self._subscribed.set()
        self.client.on_message = lambda _, __, m: self.heard.append((time.monotonic(), m.topic, m.payload))
        self.client.reconnect_delay_set(0.1, 0.1)
        self._port = broker.port

    def __enter__(self):
        self.client.connect("127.0.0.1", self._port)
        self.client.loop_start()
        assert self._subscribed.wait(10)
        return self

    def __exit__(self, *exception):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(10)

    def bodies(self, topic):
        return [json.loads(payload) for _, heard_on, payload in list(self.heard) if heard_on == topic]

"""A network namespace with only loopback, and the processes in it: hil, and nodes of a real ROS 2."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.support import HIL, PROGRAMS, ROOT, SCENARIOS, background, wait_for, write_yaml

RELEASES = ("jazzy", "kilted")
PEERS = PROGRAMS / "ros2"
NAVIGATOR = SCENARIOS / "navigation" / "navigate_ros2.py"

# Fast DDS also talks through /dev/shm, so the namespace gets its own.
_SET_UP = "ip link set lo up && mount -t tmpfs none /dev/shm && echo ready && exec cat"
_AS_USER = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]


class Peer:
    """A process that prints JSON lines."""

    def __init__(self, process, output):
        self.process = process
        self._output = output

    def text(self):
        return self._output.read_text()

    def lines(self, key=None):
        whole = self.text().split("\n")[:-1]
        lines = [json.loads(line) for line in whole if line.startswith("{")]
        return [line for line in lines if key is None or key in line]

    def heard(self, topic):
        return [line["message"] for line in self.lines("on") if line["on"] == topic]

    def when_ready(self):
        wait_for(lambda: self.lines("ready"))
        return self

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Lab:
    def __init__(self, release, folder, within=None):
        """A lab that is made `within` another can be given one end of a cable from there."""
        self._unshare = ["unshare", *_AS_USER] if within is None else [*within.inside, "unshare"]
        self.python = ROOT / ".venv" / "ros" / release / "bin" / "python3"
        assert self.python.exists(), "`make test` installs rclpy for the tests"
        # A run locks its domain for the whole machine, and tests run side by side.
        self.domain = 7 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw9").removeprefix("gw"))
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("ROS_", "RMW_", "CYCLONE"))},
            "PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}",
            "ROS_LOG_DIR": str(folder / "log"),
        }
        self._folder = Path(folder)
        self._stack = contextlib.ExitStack()
        self._count = 0

    def __enter__(self):
        unshare = [*self._unshare, "--net", "--mount", "sh", "-c", _SET_UP]
        holder = self._stack.enter_context(background(*unshare, stdin=subprocess.PIPE))
        assert holder.stdout.readline() == "ready\n", holder.stderr.read()
        as_user = ["--user", "--preserve-credentials"] if _AS_USER else []
        self.pid = holder.pid
        self.inside = ["nsenter", f"--target={holder.pid}", *as_user, "--net", "--mount", f"--wd={self._folder}"]
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def start(self, *command, **variables):
        self._count += 1
        output = self._folder / f"output-{self._count}"
        with output.open("w") as file:
            options = {"stdout": file, "stderr": subprocess.STDOUT, "env": self.environment | variables}
            return Peer(self._stack.enter_context(background(*self.inside, *command, **options)), output)

    def node(self, script, *arguments, namespace="/", remap=(), reach="LOCALHOST", **parameters):
        words = [word for name, value in parameters.items() for word in ("-p", f"{name}:={json.dumps(value)}")]
        words += [word for rule in (f"__ns:={namespace}", *remap) for word in ("-r", rule)]
        variables = {"ROS_DOMAIN_ID": str(self.domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": reach}
        return self.start(self.python, PEERS / script, *arguments, "--ros-args", *words, **variables)

    def tf_peer(self, *arguments):
        return self.start(sys.executable, PEERS / "tf_peer.py", self.domain, *arguments).when_ready()

    def device(self, **keys):
        return {"driver": "ros2", "domain": self.domain, "localhost": True, **keys}

    def hil(self, *arguments, **variables):
        command = [*self.inside, *HIL, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=self.environment | variables, check=False)

    def start_run(self, scenario, bench, *options):
        if isinstance(scenario, dict):
            scenario = write_yaml(self._folder / "s.yaml", scenario)
        if isinstance(bench, dict):
            bench = write_yaml(self._folder / "b.yaml", bench)
        command = [*self.inside, *HIL, "run", scenario, "--bench", bench, "--json", *options]
        return self._stack.enter_context(background(*command, env=self.environment))

    def run(self, scenario, bench, *options):
        return result_of(self.start_run(scenario, bench, *options))


def result_of(run):
    """With what the run has shown on the way, as `shown`."""
    output, shown = run.communicate()
    assert output, shown
    return json.loads(output) | {"shown": shown}

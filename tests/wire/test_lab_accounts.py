"""The accounts `watcher` and `outside` of the lab broker."""

import contextlib
import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import hil
from hil.wire.operator_protocol import Request
from tests.support import HIL, PASSWORD, SCENARIOS, background, room, wait_for
from tests.terminal import Terminal

AGENTS = [
    {"id": "me", "kind": "participant", "at": [3, 5], "period": "100ms"},
    {"id": "gate", "kind": "door", "between": [[6, 4], [6, 6]], "opens": "on_request"},
]
each_account = pytest.mark.parametrize("user", ["watcher", "outside"])


@pytest.fixture
def url(lab, monkeypatch):
    monkeypatch.setenv("HIL_BROKER_PASSWORD", PASSWORD)
    monkeypatch.setenv("HIL_BROKER_CA", "secrets/ca.crt")
    return lambda user: f"mqtts://{user}@127.0.0.1:{lab.port}"


@pytest.fixture
def run(url, write):
    scenario = write("s.yaml", room(*AGENTS, duration="10min"))
    with hil.Run(scenario, broker=url("hil"), run_id="r", record=False, paused=True) as running:
        yield running


def login(lab, user):
    return ["-h", "127.0.0.1", "-p", str(lab.port), "--cafile", "secrets/ca.crt", "-u", user, "-P", PASSWORD, "-q", "1"]


def publish(lab, user, topic, payload, *options):
    subprocess.run(["mosquitto_pub", *login(lab, user), "-t", topic, "-m", payload, *options], check=True)


@each_account
def test_it_asks_and_stops_and_is_told_at_once_that_it_cannot_steer(run, url, user):
    def ctl(*arguments):
        return subprocess.run([*HIL, "ctl", *arguments, "--broker", url(user)], capture_output=True, text=True)

    assert json.loads(ctl("status", "--json").stdout)["state"] == "paused"
    controls = hil.connect(broker=url(user))
    for steer in (
        controls.arm,
        controls.resume,
        lambda: controls.advance(1),
        lambda: controls.stop("gate"),
        lambda: controls.steer("me", walk=1),
        lambda: controls.send("door_request", to="gate"),
    ):
        with pytest.raises(hil.InputError, match="may only watch, disarm and stop"):
            steer()
    with pytest.raises(hil.InputError, match="this run has no devices"):
        controls.disarm()
    assert run.status().state == "paused"
    assert ctl("stop").returncode == 0
    assert run.wait().verdict == "invalid"


def test_the_account_hil_still_steers(run, url):
    hil.connect(broker=url("hil")).resume()
    assert run.status().state == "running"


def test_the_center_takes_no_steering_on_the_watchers_topic(run, lab):
    for number, request in enumerate([{"command": "resume"}, {"command": "arm"}, {"command": "stop", "agent": "me"}]):
        publish(lab, "watcher", "hil/r/control/watch/request", Request(id=str(number), **request).encode())
    wait_for(lambda: run.status().dropped == {"a command that a watcher may not give": 3})
    assert run.status().state == "paused"


@pytest.mark.parametrize(("user", "writable"), [("watcher", []), ("outside", ["hil/r/outside/delivery/dispatcher"])])
def test_what_it_can_write_and_read(lab, user, writable):
    def readable_by(reader):
        with background("mosquitto_sub", *login(lab, reader), "-t", "#", "-F", "%t", "-W", 1) as listener:
            return sorted(listener.communicate()[0].split())

    shown = ["hil/r/control/beat", "hil/r/move/world/robot/rover", "hil/r/service/command/rover", "hil/r/state/rover"]
    hidden = [
        *("hil/r/control/request", "hil/r/control/to/pi/assignment", "hil/r/control/marker/pi", "hil/r/log/raw/pi"),
        *("hil/r/steer/me", f"hil/r/steer/{user}", "hil/r/outside/delivery/dispatcher", "lab/rover/cmd"),
    ]
    for topic in shown + hidden:
        publish(lab, user, topic, "x", "--retain")
    assert readable_by("hil") == writable
    for topic in shown + hidden:
        publish(lab, "hil", topic, "x", "--retain")
    assert readable_by(user) == shown


def test_a_watcher_uses_the_dashboard(run, url):
    terminal = Terminal(columns=160)
    with terminal.running(*HIL, "watch", "--broker", url("watcher")):
        terminal.wait_for(r"(?s)PAUSED.*gate")
        terminal.type(" ")
        terminal.wait_for("may only watch")
        terminal.type("x")
        terminal.wait_until(run.has_ended)
    assert run.wait().verdict == "invalid"


def test_a_watcher_uses_the_viewer(page, run, url):
    page.set_viewport_size({"width": 720, "height": 560})
    with background(*HIL, "view", "--listen", "127.0.0.1:0", "--broker", url("watcher")) as viewer:
        page.goto(re.search(r"http://\S+", viewer.stdout.readline() or viewer.stderr.read())[0] + "?fixedDpr=0.5")
        expect(page.get_by_text("1 simulated, 0 real (ringed)")).to_be_visible(timeout=60_000)
        page.goto("about:blank")


@pytest.mark.realtime
def test_an_outside_program_serves_a_run(url, write):
    bench = write("b.yaml", {"broker": url("hil"), "outside": ["dispatcher"]})
    with (
        background(sys.executable, SCENARIOS / "delivery_server.py", url("outside")),
        hil.Run(SCENARIOS / "delivery.yaml", bench=bench, record="r.mcap") as run,
    ):
        wait_for(lambda: any(hil.Recording("r.mcap").messages("delivery", "dispatcher")))
        assert run.finish().problems == ()


@pytest.mark.realtime
def test_a_watcher_cannot_stand_in_for_an_outside_program(url, write):
    bench = write("b.yaml", {"broker": url("hil"), "outside": ["dispatcher"], "timeouts": {"join": "5s"}})
    run = hil.Run(SCENARIOS / "delivery.yaml", bench=bench, record=False)
    run.launch()
    with contextlib.suppress(hil.InputError), hil.Client("dispatcher", url("watcher"), wait=5):
        pass
    with pytest.raises(hil.InputError, match="the outside program 'dispatcher' did not join"):
        run.wait()

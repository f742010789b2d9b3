"""The dashboard on a live run: what it shows, and what the run does on its keys."""

import asyncio
import re
import signal

import pytest

import hil
from hil.ui.dashboard.app import Dashboard
from hil.ui.feeds import LiveFeed
from tests.dashboard.screen import watch
from tests.support import SCENARIOS, host_process, room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [9, 5]}


def attached(run, broker=None):
    return Dashboard(LiveFeed(hil.connect(run.id, broker)))


def test_pausing_stepping_changing_speed_and_stopping(study):
    with hil.Run(study, speed=0.25, record=False) as run:

        @watch(attached(run))
        async def _(screen):
            await screen.press("space")
            await screen.shows("(?s)PAUSED.*pause: confirmed")
            t = run.status().t
            await screen.press(".")
            await screen.shows("step: confirmed")
            assert (run.status().state, 0 < run.status().t - t < 0.021) == ("paused", True)
            await screen.press("<")
            await screen.shows("×0.1 ")
            await screen.press("space")
            await screen.shows("RUNNING")
            assert run.status().speed == 0.1
            await screen.press("?")
            await screen.shows("(?s)Show these keys.*\n x STOP")
            await screen.press("x")
            await screen.shows("STOPPED")

        assert "the run was stopped before its end" in run.wait().problems


@pytest.mark.realtime
def test_arming_takes_a_yes_and_stop_works_while_it_asks(write):
    bench = {"devices": {"rover": {"driver": "arduino-diffdrive", "port": "none", "wheel_radius": 0.03, "track": 0.3}}}
    scenario = write("room.yaml", room(ROVER, duration="2min"))
    with hil.Run(scenario, bench=write("bench.yaml", bench), fake=True, record=False) as run:

        def is_armed():
            return run.status().devices[0].armed

        @watch(attached(run))
        async def _(screen):
            await screen.shows(r"(?s)▶ rover +robot +extrapolated +\d\d Hz.*▶ 1 real")
            await screen.press("tab", "d")
            await screen.shows(r"rover +up +disarmed +\d\d Hz +0 +\S*\d+ -?\d+")
            await screen.press("a")
            await screen.shows("Arm these devices")
            await screen.press("space", "y")  # The first cancels, and does nothing else.
            assert (is_armed(), run.status().state) == (False, "running")
            await screen.press("a", "y")
            await screen.shows("(?s)ARMED.*arm: confirmed")
            assert is_armed()
            await screen.press(">")
            await screen.shows("the body of 'rover' is a device, so the speed must be 1")
            run.inject({"unplug": {"agent": "rover", "lasts": "1min"}})
            await screen.shows(r"(?s)rover \(stale\).*rover +DOWN +disarmed .* an injected fault.*")
            assert "?" in screen.map
            await screen.press("a")
            await screen.shows("(?s)Arm these devices.*\n x STOP")
            await screen.press("x")
            await screen.shows("STOPPED")

        assert "the run was stopped before its end" in run.wait().problems


@pytest.mark.realtime
def test_closing_asks_first_while_a_device_is_armed(write):
    bench = {"devices": {"rover": {"driver": "arduino-diffdrive", "port": "none", "wheel_radius": 0.03, "track": 0.3}}}
    scenario = write("room.yaml", room(ROVER, duration="2min"))
    with hil.Run(scenario, bench=write("bench.yaml", bench), fake=True, record=False) as run:

        @watch(staying_armed := attached(run))
        async def _(screen):
            await screen.shows("ARMED")
            for key in ("q", "ctrl+c"):
                await screen.press(key)
                await screen.shows("(?s)Close the dashboard\\?.*rover +fake arduino-diffdrive.*\n x STOP")
                await screen.press("q", "y")  # The first cancels.
                assert staying_armed.return_code is None
            await screen.press("q", "y")
            assert (staying_armed.return_code, run.status().devices[0].armed) == (0, True)

        @watch(disarming := attached(run))
        async def _(screen):
            await screen.press("q", "d")
            while disarming.return_code is None:
                await asyncio.sleep(0.02)
            assert not run.status().devices[0].armed

        @watch(unasked := attached(run))
        async def _(screen):
            await screen.press("q")
            assert (unasked.return_code, run.status().state) == (0, "running")


def test_what_a_frozen_host_has_not_confirmed_is_not_shown_as_done(write, broker):
    scenario, bench = write("room.yaml", room(ROVER, duration="5min")), write("bench.yaml", {"timeouts": {"host": 60}})
    with hil.Run(scenario, bench=bench, broker=broker.url, record=False) as run:

        @watch(attached(run, broker.url))
        async def _(screen):
            broker.process.send_signal(signal.SIGSTOP)
            await screen.shows(f"(?s)^ LOST.*The broker at {broker.url} cannot be reached.*\n x STOP")
            broker.process.send_signal(signal.SIGCONT)
            await screen.shows("(?s)RUNNING.*sim-1 +\\d.*0 stale")
            host_process("sim-1").suspend()
            await screen.shows("(?s)sim-1 SILENT.*1 stale")
            await screen.press("space")
            await screen.shows("pause: host 'sim-1' has not confirmed it")
            assert screen.text.startswith(" PAUSING…")
            await screen.press("x")
            await screen.shows("(?s)STOP NOT CONFIRMED.*host 'sim-1' did not confirm the stop")


@pytest.mark.realtime
def test_a_person_walks_sees_answers_and_is_suspended(write):
    scenario = room(
        {"id": "me", "kind": "participant", "at": [4, 5]},
        {"id": "gate", "kind": "door", "between": [[7, 4], [7, 6]], "opens": "on_request"},
        {"id": "ahead", "kind": "robot", "at": [6, 7]},
        {"id": "behind", "kind": "robot", "at": [1, 5]},
        duration="2min",
    )
    with hil.Run(write("room.yaml", scenario), record=False) as run:

        @watch(attached(run))
        async def _(screen):
            await screen.until(lambda: "behind" in screen.map)
            await screen.press("w")
            await screen.shows(r"Sees +ahead 2\.\d m left")
            assert re.findall("ahead|behind", screen.map) == ["ahead"]
            while "1  open gate" not in screen.text:
                await screen.press("up")
                await asyncio.sleep(0.1)
            await screen.until(lambda: run.scene()["me"].speed == 0)
            assert run.scene()["me"].position[0] > 5
            await screen.press("1", "left")
            await screen.until(lambda: run.scene().doors["gate"] > 0 and run.scene()["me"].heading > 0)
            await screen.press("<")
            await screen.until(lambda: run.status().speed == 0.5)
            await screen.press("up")
            await screen.shows("SUSPENDED: the run is at speed 0.5")


def test_the_app_shows_its_status_and_takes_an_order():
    with hil.Run(SCENARIOS / "participant.yaml", record=False) as run:

        @watch(Dashboard(LiveFeed(hil.connect(run.id)), started_by_run=True))
        async def _(screen):
            await screen.shows(r"Order a ride from hall to station\?.*\n Press +1  order")
            await screen.press("1")
            await screen.shows(r"shuttle .*\n Press +1  cancel")

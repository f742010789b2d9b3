"""`hil run` and `hil watch` on a real pseudo-terminal."""

import os
import re
import signal

import hil
from tests.record.support import command
from tests.support import HIL, descendants, room, wait_for
from tests.terminal import Terminal

CHATTER = """
    import hil

    class Chatter(hil.Agent):
        def step(self, state, me):
            if me.t >= 1:
                print("chatter")
"""


def slow_room(write):
    write("chatter.py", CHATTER)
    write("textual.py", "raise SystemExit('this is not the library')")
    agent = {"id": "ghost", "kind": "agent", "at": [5, 5], "period": "500ms", "mind": "chatter:Chatter"}
    return write("room.yaml", room(agent, duration="10min"))


def test_a_run_shows_its_dashboard_follows_a_resize_stops_and_prints_its_verdict(write):
    terminal = Terminal()
    with terminal.running(*HIL, "run", slow_room(write), "--speed", 1, env=os.environ | {"NO_COLOR": "1"}) as run:
        terminal.wait_for(r"(?s)RUNNING.* ([2-9]|\d\d+)\.\d\d / 600 s.*ghost.*\n x STOP")
        terminal.resize(130, 40)
        terminal.wait_until(
            lambda: terminal.screen.display[39].startswith(" x STOP") and "Decision of" in terminal.text
        )
        assert "chatter" not in terminal.output
        terminal.type("x")
        terminal.wait_for(r"\.mcap")
        assert (run.wait(), terminal.is_restored) == (3, True)
    assert re.search("(?s)chatter.*the run was stopped before its end.*INVALID", terminal.output.rpartition("1049l")[2])
    assert not re.search(r"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d)(;\d+)*m", terminal.output)


def test_the_run_outlives_a_dashboard_that_hangs_and_is_killed(write):
    terminal = Terminal()
    with terminal.running(*HIL, "run", slow_room(write), "--speed", 1) as run:
        terminal.wait_for("x STOP")
        [dashboard] = [child for child in descendants(run.pid) if "hil.ui.dashboard" in child.cmdline()]
        dashboard.suspend()
        controls = hil.connect()
        t = controls.status().t
        wait_for(lambda: controls.status().t > t + 1)
        assert not terminal.is_restored
        dashboard.kill()
        terminal.wait_for("The dashboard failed. The run goes on")
        assert (terminal.is_restored, controls.status().state) == (True, "running")
        terminal.type("\x03")
        terminal.wait_for("INVALID")
        assert run.wait() == 3


def test_watch_plays_a_recording_and_gives_the_terminal_back_on_a_signal(failed):
    terminal = Terminal()
    with terminal.running(*HIL, "watch", failed.path) as watch:
        terminal.wait_for("(?s)PLAYING.*recording.*rover")
        watch.send_signal(signal.SIGTERM)
        terminal.wait_until(lambda: watch.poll() is not None and terminal.is_restored)
        assert watch.returncode == 0


def test_watch_without_a_terminal_says_what_to_use():
    result = command("watch")
    assert (result.returncode, "`hil ctl status`" in result.stderr) == (2, True)

"""The dashboard on a recording, driven by keys."""

import re

import pytest

import hil
from hil.analysis.account.account import accounts_of
from hil.ui.dashboard.app import Dashboard
from hil.ui.feeds import RecordedFeed
from tests import failures
from tests.dashboard.screen import watch
from tests.support import SCENARIOS, room


def opened(recording, t=0):
    feed = RecordedFeed(recording)
    feed.seek(t)
    return Dashboard(feed)


def test_seeking_stepping_and_going_to_the_failure(failed):
    [check] = [check for check in failed.result["checks"] if not check["passed"]]

    @watch(opened(failed))
    async def _(screen):
        assert "STOP" not in screen.text  # There is nothing that it could stop.
        for keys, t in (("]]", 4), ("...", 4.06), (",", 4.04), ("[", 2.04), ("}", 4.04), (["end"], 20), (["home"], 0)):
            await screen.press(*keys)
            await screen.shows(rf" {t:.2f} / 20 s")
        await screen.press("n")
        await screen.shows(rf"(?s) {check['began']:.2f} / 20 s.*\n ✗ clearance:rover: {check['detail'][:30]}")
        await screen.press(*">>>>", "space")
        await screen.shows("AT THE END .* ×16")


def test_the_checks_of_an_invalid_run_are_not_shown_as_proof(study):
    with hil.Run(study, paused=True) as run:
        run.advance(1)
        run.stop()

    @watch(opened(hil.Recording(run.wait().recording)))
    async def _(screen):
        await screen.shows("Checks: INVALID run")
        await screen.press("end")
        await screen.shows("invalid: the run was\\s")


def test_the_map_zooms_pans_and_follows_and_a_click_selects(failed):
    @watch(opened(failed, 2))
    async def _(screen):
        await screen.shows(r"→ rover +robot +simulated +50 Hz +0 ms +0\.\d mm")
        whole = screen.map
        await screen.press(*"+++", "right", "right")
        await screen.until(lambda: "rover" not in screen.map)
        await screen.press("f")
        await screen.until(lambda: screen.map.count("rover") == 2)  # in the title, and beside the agent
        await screen.press("0")
        await screen.until(lambda: screen.map == whole)
        await screen.pilot.click(offset=screen.find("walkers-1"))
        await screen.pilot.click(offset=screen.find("Decision"))
        await screen.shows("Decision of walkers-1")
        await screen.pilot.click(offset=screen.find("→"))
        await screen.shows("Decision of rover")
        await screen.press("J", "J")
        await screen.shows("Decision of gate")


def test_a_door_is_drawn_as_far_open_as_it_is(failed):
    opening = next(event.t for event in failed.events() if event.status == "open")
    feed = RecordedFeed(failed)

    @watch(Dashboard(feed))
    async def _(screen):
        def rows_with_the_wall():
            return sum(line[21] in "⡇⢸" for line in screen.map.splitlines())

        shut = await screen.until(rows_with_the_wall)
        feed.seek(opening)
        await screen.shows("gate: open after")
        assert shut - rows_with_the_wall() >= 3  # It is a third of the wall.


def test_users_text_stays_text_at_any_size(failed):
    @watch(opened(failed, 3))
    async def _(screen):
        await screen.press("shift+tab")
        await screen.shows(r"3\.0 look \(second: 3\).*\n +0\.0 set_out " + re.escape(r"(motto: [bold]x[/] \x1b[2J)"))
        await screen.pilot.resize_terminal(140, 40)
        await screen.until(lambda: screen.text.count("Decision of rover") == 2)
        for size in ((40, 12), (5, 3), (80, 24)):
            await screen.pilot.resize_terminal(*size)
            await screen.press("tab", "?", "escape", "enter", "enter")
        await screen.shows(r"(?s)Map.*rover.*Hosts  busy.*\? keys")


def test_each_floor_shows_its_own_agents(write):
    upstairs = {"id": "porter", "kind": "robot", "at": [5, 5], "floor": "attic"}
    scenario = room({"id": "maid", "kind": "robot", "at": [2, 2]}, upstairs, duration="1s")
    scenario["world"]["floors"] = {"hall": {"z": 0}, "attic": {"z": 3}}

    @watch(opened(hil.Recording(hil.Run(write("house.yaml", scenario)).wait().recording)))
    async def _(screen):
        assert re.findall("hall|attic|maid|porter", screen.map) == ["hall", "maid"]
        await screen.press("pageup")
        assert re.findall("hall|attic|maid|porter", screen.map) == ["attic", "porter"]
        await screen.press("f")
        assert re.findall("hall|attic|porter", screen.map) == ["hall"]


def test_a_grid_is_drawn_and_changes():
    result = hil.Run(SCENARIOS / "classic" / "life.yaml", duration=2).wait()

    @watch(opened(hil.Recording(result.recording)))
    async def _(screen):
        before = screen.map
        await screen.press("end")
        await screen.shows("AT THE END")
        assert screen.map != before
        assert "◆" not in screen.map


@pytest.mark.parametrize("name", failures.CASES)
def test_the_next_failure_is_explained_in_the_words_of_every_display(name, tmp_path):
    result = failures.record(name, tmp_path)
    recording = hil.Recording(result.recording)
    [account] = accounts_of(recording, result)

    @watch(opened(recording), (100, 36))
    async def _(screen):
        await screen.press("n")
        await screen.shows(rf" {account.incident.began:.2f} / .*\n.*following {account.agents[0]}")
        await screen.until(lambda: all(name in screen.map for name in failures.CASES[name].outlines))
        await screen.press("enter")
        words = " ".join([account.incident.headline, *account.lines()])
        await screen.until(lambda: words in " ".join(screen.text.split()))

"""A live run in the browser: a person's ride, the run's end, and another run with its id."""

import re

import pytest
from playwright.sync_api import expect

import hil
from hil.core.messages import TURN
from hil.wire.local_socket import live_runs
from tests.support import HIL, background, room, wait_for
from tests.viewer.pages import CANVAS, MARKUP, choose, field, labels, points, shows, viewing, visit, where

APP = {"bus": "bus", "origin": "here", "destination": "there", "alights_as": "later"}
RIDE = {
    "duration": "10min",
    "world": {"bounds": [[0, 0], [20, 10]], "places": {"here": [3, 5], "there": [13, 5]}},
    "agents": [
        {"id": "me", "kind": "participant", "at": [3, 3], "mind": "hil.services:RideApp", "params": APP},
        {"id": "later", "kind": "participant", "at": [13, 3], "enters": "on_request"},
        {"id": "stranger", "kind": "participant", "at": [19, 9]},
        {
            "id": "bus", "kind": "robot", "at": "here", "radius": 0.6, "max_speed": 2,
            "mind": "hil.services:OnDemandBus",
            "params": {"stops": ["here", "there"], "dwell": "1s", "longest_wait": "5min"},
        },
    ],
}  # fmt: skip


def turns(page, run):
    before = run.scene()["me"].heading
    page.keyboard.down("a")
    wait_for(lambda: run.scene()["me"].heading != before)
    page.keyboard.up("a")
    wait_for(lambda: not run.scene().motion[0, TURN])


@pytest.mark.realtime
def test_the_walking_keys_work_after_a_box_a_list_and_a_reload_until_the_verdict_disables_the_prompts(page, write):
    checks = [{"clearance": {"agent": "me", "at_least": 5, "name": MARKUP}}]
    with hil.Run(write("s.yaml", RIDE | {"checks": checks}), record=False) as run, viewing(page) as url:
        choose(page, "Camera", "first person")
        shows(page, "Walk with W A S D")
        for box in ("Sensors", "Names"):
            field(page, box).click()
            turns(page, run)
        choose(page, "Agent", "bus")
        choose(page, "Agent", "me")
        shows(page, "Walk with W A S D")
        turns(page, run)
        visit(page, url)
        expect(field(page, "Camera")).to_have_value("first person")
        expect(field(page, "Names")).not_to_be_checked()
        shows(page, "Walk with W A S D")
        turns(page, run)

        expect(page.get_by_role("button", name="order")).to_be_enabled()
        [check] = run.finish().failed_checks
        expect(page.get_by_role("alert")).to_have_text("Verdict: FAIL.")
        shows(page, f"{MARKUP}: {check.detail}")
        expect(page.get_by_role("button", name="order")).to_be_disabled()
        expect(page.get_by_text("Walk with W A S D")).to_have_count(0)


@pytest.mark.realtime
def test_a_double_click_books_one_ride_and_the_camera_goes_along(page, write):
    with hil.Run(write("s.yaml", RIDE), record="r.mcap") as run, viewing(page):
        choose(page, "Camera", "follow")
        page.get_by_role("button", name="order").hover()
        # The page itself makes the second click, so that it comes in time on a busy machine too.
        page.evaluate("""new MutationObserver((_, observer) => {
            const button = [...document.querySelectorAll("button")].find(each => each.innerText === "cancel");
            if (button) { button.click(); observer.disconnect(); }
        }).observe(document.body, {childList: true, subtree: true})""")
        page.get_by_role("button", name="order").click()
        expect(page.get_by_role("button", name="board")).to_be_enabled()
        page.keyboard.press("1")
        shows(page, "Aboard bus.")
        wait_for(lambda: run.scene()["bus"].position[0] > 6)
        run.pause()
        shows(page, "Live, paused")
        expect(field(page, "Agent")).to_have_value("me")
        wait_for(lambda: (bus := where(page, "darkorange")) and abs(bus[0] - CANVAS["width"] / 2) < 25, 60)
        run.resume()
        expect(field(page, "Agent")).to_have_value("later")
    steering = [each.body for each in hil.Recording("r.mcap").messages("steer")]
    assert [body["answer"] for body in steering if "answer" in body] == ["order", "board"]


def test_a_run_that_takes_the_id_of_a_killed_one_is_drawn_in_its_own_world(page, write):
    old = write("old.yaml", room({"id": "ann", "kind": "robot", "at": [1, 1]}, duration="10min"))
    new = room({"id": "bob", "kind": "robot", "at": [25, 1]}, duration="10min", size=(30, 4), name="second")
    with background(*HIL, "run", old, "--run-id", "lab", "--clock", "paced") as first:
        wait_for(live_runs, 60)
        with viewing(page):
            wait_for(lambda: labels(page) == {"ann"})
            first.kill()
            expect(page.get_by_role("alert")).to_have_text(re.compile("Lost: "))
            with hil.Run(write("new.yaml", new), run_id="lab", paused=True, record=False) as second:
                expect(field(page, "Agent")).to_have_value("bob")
                shows(page, "second")
                wait_for(lambda: labels(page) == {"bob"})
                assert points(page, "floor-0/walls", "vertices").max(axis=0)[:2].tolist() == [30, 4]
                wait_for(lambda: where(page, "darkorange"), 60)
                page.keyboard.press("c")
                expect(field(page, "Camera")).to_have_value("follow")
                second.stop()
                expect(page.get_by_role("alert")).to_have_text("Verdict: INVALID.")
                shows(page, "invalid: the run was stopped before its end")

"""One recording of a failed run, in one tab that the tests share. Each test sets what it depends on."""

import numpy as np
import pytest
from playwright.sync_api import expect

import hil
from hil.analysis.decision_text import describe_decision
from hil.ui.feeds import RecordedFeed
from tests.support import wait_for, write_yaml
from tests.viewer.pages import (
    CANVAS,
    MARKUP,
    camera_position,
    choose,
    field,
    labels,
    of_hue,
    picture,
    points,
    shows,
    viewing,
    visit,
)

UPPER = 4
DISPATCHER = {"dispatcher": "dispatcher"}
ORDERS = {"orders": [{"time": "1s", "pickup": "desk", "dropoff": "lab"}]}
LIDAR = {"type": "lidar", "height": 0.2, "beams": 60, "period": "500ms"}
SCENARIO = {
    "duration": "8s",
    "world": {
        "bounds": [[0, 0], [40, 20]],
        "floors": {
            "ground": {"z": 0, "places": {"desk": [2, 3], "lab": [18, 3]}},
            "upper": {"z": UPPER, "walls": [[[5, 0], [5, 2]], [[5, 4], [5, 20]]]},
        },
    },
    "agents": [
        {"id": "cart", "kind": "robot", "at": [20, 15]},
        {"id": "crowd", "kind": "pedestrian", "count": 13, "area": [[22, 1], [36, 19]]},
        {"id": "late", "kind": "pedestrian", "count": 320, "area": [[6, 5], [19, 19]], "enters": "on_request"},
        {"id": "lift", "kind": "lift", "at": [38.5, 10], "heading": 3.14159},
        {"id": MARKUP, "kind": "robot", "floor": "upper", "at": [2, 3], "goal": [9, 3], "sensors": [LIDAR]},
        {"id": "gate", "kind": "door", "floor": "upper", "between": [[5, 2], [5, 4]], "opens": "on_request"},
        {"id": "courier", "kind": "robot", "at": [1, 3], "mind": "hil.services:Courier", "params": DISPATCHER},
        {"id": "dispatcher", "kind": "service", "mind": "hil.services:Dispatcher"},
        {"id": "shop", "kind": "service", "mind": "hil.services:Customer", "params": DISPATCHER | ORDERS},
    ],
    "faults": [{"jam": {"agent": "gate", "at": "0.1s"}}],
    "checks": [
        {"service": {"subject": "delivery", "within": "4s"}},
        {"reaches": {"agent": MARKUP, "point": [9, 3], "floor": "upper", "within": "7s"}},
    ],
}
BENCH = {"devices": {"cart": {"driver": "mqtt-robot", "state_topic": "s", "command_topic": "c"}}}


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failed")
    scenario, bench = write_yaml(folder / "s.yaml", SCENARIO), write_yaml(folder / "b.yaml", BENCH)
    hil.Run(scenario, bench=bench, fake=True, clock="lockstep", record=folder / "run.mcap").wait()
    return RecordedFeed(hil.Recording(folder / "run.mcap"))


@pytest.fixture(scope="module")
def tab(browser, feed):
    errors = []
    with browser.new_context() as context, viewing(page := context.new_page(), feed.recording.path):
        page.on("pageerror", errors.append)
        yield page
    assert errors == []


def find(tab, text):
    tab.keyboard.press("/")
    tab.keyboard.type(text)
    tab.keyboard.press("Enter")


def go_to(tab, account):
    """The failures come in turn, from wherever an earlier test has left off."""
    banner = tab.get_by_role("alert").last
    while (before := banner.inner_text()) != account.incident.headline:
        tab.keyboard.press("n")
        expect(banner).not_to_have_text(before)


def test_the_keys_seek_and_play(tab):
    slider = tab.get_by_role("slider")
    slider.press("Home")
    shows(tab, "Recording, paused at 0.0 of 8 s")
    shows(tab, "Verdict: FAIL.")
    for key, t in (("l", 1), ("l", 2), ("j", 1)):
        tab.keyboard.press(key)
        shows(tab, f"paused at {t}.0 of")
    expect(slider).to_have_attribute("aria-valuenow", "1")
    before = camera_position(tab)
    tab.keyboard.down("ArrowRight")
    expect(slider).to_have_attribute("aria-valuenow", "1.01")
    picture(tab)  # A held key turns the camera with each frame.
    tab.keyboard.up("ArrowRight")
    assert camera_position(tab) == pytest.approx(before)
    for state in ("running", "paused"):
        tab.keyboard.press("p")
        shows(tab, f"Recording, {state}")


def test_next_failure_gives_the_account_and_brings_its_agents_and_outlines_into_view(tab, feed):
    account = feed.accounts[1]
    assert (account.agents, MARKUP in account.incident.headline) == ((MARKUP, "gate"), True)
    go_to(tab, account)
    for text in (account.incident.headline, *account.lines()):
        expect(tab.get_by_text(text, exact=True)).to_be_visible()
    expect(field(tab, "Command")).to_have_value(account.command)
    expect(field(tab, "Agent")).to_have_value(MARKUP)
    expect(field(tab, "Floor")).to_have_value("upper")
    shows(tab, f"paused at {account.incident.began:.1f} of")
    names = {*account.agents, *(outline.name for outline in account.outlines)}
    assert "goal [9, 3]" in " ".join(names)
    wait_for(lambda: names <= labels(tab))
    assert points(tab, "outlines")[:, 2] == pytest.approx(UPPER, abs=0.1)

    def fill_the_view():
        """In the view of the whole floor, they would be about 40 pixels wide."""
        image = picture(tab)
        pins, outlines = (np.nonzero(of_hue(image, colour))[1] for colour in ("red", "darkviolet"))
        columns = np.concatenate([pins, outlines])
        is_drawn = min(len(pins), len(outlines)) > 50
        return is_drawn and columns.min() > 5 and columns.max() < CANVAS["width"] - 5 and np.ptp(columns) > 90

    wait_for(fill_the_view, 60)


def test_a_failure_names_and_selects_agents_that_have_no_body(tab, feed):
    account = feed.accounts[0]
    assert set(account.agents) == {"courier", "dispatcher", "shop"}
    go_to(tab, account)
    shows(tab, f"Agents: {', '.join(account.agents)}")
    expect(field(tab, "Agent")).to_have_value(account.agents[0])
    expect(field(tab, "Floor")).to_have_value("ground")
    wait_for(lambda: "gate" not in labels(tab))
    expect(tab.get_by_text("0.0 s: progress (state: free)", exact=True)).to_have_count(1)
    find(tab, "dispatcher")
    shows(tab, "Service, without a body.")
    feed.seek(account.incident.began)
    decisions = feed.snapshot(["dispatcher"]).decisions
    assert decisions
    for each in decisions:
        shows(tab, describe_decision(each.stage, each.details))


def test_any_member_of_a_crowd_is_chosen_by_name(tab):
    choose(tab, "Agent", "crowd-12")
    expect(field(tab, "Agent")).to_have_value("crowd-12")
    find(tab, "late-319")
    expect(field(tab, "Agent")).to_have_value("late-319")
    find(tab, "<b>")
    shows(tab, "No agent's name has '<b>' in it.")
    find(tab, "GAT")
    shows(tab, "Door, 0% open.")


def test_the_keys_choose_the_camera_and_the_floor_and_zoom_while_a_list_has_the_focus(tab):
    find(tab, "cart")
    choose(tab, "Floor", "upper")
    for key, label, value in (("f", "Floor", " all"), ("f", "Floor", "ground"), ("c", "Camera", "follow")):
        tab.keyboard.press(key)
        expect(field(tab, label)).to_have_value(value)
    for key, distance in (("r", 10), ("i", 10 / 1.4), ("o", 10), ("o", 14)):
        tab.keyboard.press(key)
        wait_for(lambda wanted=distance: abs(np.linalg.norm(camera_position(tab)) - wanted) < 0.1)
    choose(tab, "Floor", "upper")
    expect(field(tab, "Camera")).to_have_value("overview")


def test_the_shaft_has_walls_on_each_floor_that_stay_on_that_floor(tab):
    for floor, heights in ((0, [0, UPPER]), (1, [UPPER, UPPER + 2.5])):
        x, y, z = points(tab, f"floor-{floor}/walls", "vertices").T
        of_the_shaft = z[(x > 36) & (abs(y - 10) < 3)]
        assert [of_the_shaft.min(initial=99), of_the_shaft.max(initial=-99)] == heights


def test_the_hits_of_a_lidar_are_at_its_height(tab):
    choose(tab, "Floor", "upper")
    wait_for(lambda: len(points(tab, "lidar")))
    assert points(tab, "lidar")[:, 2] == pytest.approx(UPPER + 0.2)


def test_a_fake_is_not_called_real(tab):
    choose(tab, "Floor", "ground")
    shows(tab, "1 fake (ringed)")
    wait_for(lambda: "cart (fake)" in labels(tab))


def test_two_tabs_show_one_speed(tab, page):
    choose(tab, "Speed", "4×")
    visit(page, tab.url.partition("?")[0])
    expect(field(page, "Speed")).to_have_value("4×")
    choose(page, "Speed", "1×")
    expect(field(tab, "Speed")).to_have_value("1×")

"""From a failure to its cause in the report, as a browser shows it."""

import itertools
import re

import pytest

from hil import Recording, Run
from hil.analysis.account.account import accounts_of
from tests import failures
from tests.record.support import command
from tests.report.test_page import fact, position, rows, slide
from tests.support import SCENARIOS, room, write_yaml


def boxes(page, selector):
    return page.evaluate(
        """selector => [...document.querySelectorAll(selector)]
            .filter(each => each.textContent && getComputedStyle(each).visibility == "visible")
            .map(each => [each.textContent, each.getBoundingClientRect().toJSON()])""",
        selector,
    )


def view(page):
    return [float(number) for number in page.get_attribute("#map .floor-plan", "viewBox").split()]


@pytest.mark.parametrize("name", failures.CASES)
def test_the_first_screen_gives_the_cause_and_the_map_has_what_it_is_about(show, name, tmp_path):
    case, result = failures.CASES[name], failures.record(name, tmp_path)
    [account] = accounts_of(Recording(result.recording), result)
    page = show(result.recording)
    page.set_viewport_size({"width": 1280, "height": 640})
    [(cause, box)] = boxes(page, ".cause")
    assert (cause, box["bottom"] < 640) == (f"Cause: {account.cause}", True)
    assert page.input_value(".banner .command") == account.command
    assert page.inner_text("#clock") == f"{account.incident.began:.2f} s"
    assert {*case.outlines} <= {text for text, _ in boxes(page, ".subject.failed text")}
    marked = {each.get_attribute("data-agent") for each in page.locator(".body.marked").all()}
    assert marked == {*case.agents} - {"gate", "dispatcher", "shop"}
    assert {row[1] for row in rows(page, "#decisions")} == {*case.agents} - {"shop"}


def test_repeats_are_merged_and_the_table_follows_the_slider(show, write):
    step = "        me.log('cruise', fast=me.t >= 2)\n        me.drive(0.5, 0)\n"
    write("minds.py", f"import hil\nclass Own(hil.Agent):\n    def step(self, state, me):\n{step}")
    agents = [failures.ROVER | {"mind": "minds:Own"}, {"id": "post", "kind": "robot", "at": [4, 3]}]
    page = show(Run(write("s.yaml", room(*agents, checks=[{"no_collision": {"agent": "rover"}}]))).wait().recording)
    assert [row for row in rows(page, "#decisions") if row[2] == "cruise"] == [
        ["0.00 s", "rover", "cruise", "fast: false", "100 times, until 1.98 s"],
        ["2.00 s", "rover", "cruise", "fast: true", "401 times, until 10.00 s"],
    ]
    for t, later in ((1, 1), (3, 0)):
        slide(page, t)
        assert page.locator("#decisions .later").count() == later
    assert "fast: true" in page.inner_text("#decisions .current")


def test_a_check_that_passed_is_drawn_too_and_a_clearance_in_always_has_its_limit(show, write):
    checks = [
        {"always": {"clearance": {"agent": "rover", "at_least": 0.3}}},
        {"speed": {"agent": "rover", "region": [[4, 2], [6, 4]], "at_most": 1}},
    ]
    page = show(Run(write("s.yaml", room(failures.ROVER, checks=checks))).wait().recording)
    assert page.text_content("#clearance text.limit") == "limit 0.3"
    assert page.text_content("#map .floor-plan .subject:not(.failed) text") == "region of speed:rover"
    box = page.locator("#map .floor-plan .subject polyline").evaluate(
        "line => ['x', 'y', 'width'].map(k => line.getBBox()[k])"
    )
    assert box == [4, -4, 2]


def test_a_late_delivery_marks_the_courier_and_lists_the_dispatcher(show):
    page = show(Run(SCENARIOS / "campus.yaml", set={"checks.0.service.within": "20s"}).wait().recording)
    assert page.get_attribute(".body.marked", "data-agent") == "west-courier"
    assert "the request was 'requested' for 0.2 s, 'accepted' for 14.0 s" in page.inner_text(".cause")
    assert "dispatcher" in page.locator("#decisions tr:not([hidden]) td:nth-child(2)").all_inner_texts()
    assert (fact(page, "Scenario"), fact(page, "Set")) == ("campus.yaml", 'checks.0.service.within="20s"')

    colours = page.locator("#map .legend i").evaluate_all("all => all.map(i => getComputedStyle(i).backgroundColor)")
    assert len({*colours}) == len(colours) > 6
    page.click("#zoom-out", click_count=3)
    for t in (0, 15, 24, 30, 38):
        slide(page, t)
        for (one, a), (other, b) in itertools.combinations(boxes(page, "#map .floor-plan text"), 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert min(across, down) < 2, (t, one, other)


def test_the_warehouse_has_one_figure_for_each_thing_and_its_peak_leads_to_the_map(show):
    result = Run(SCENARIOS / "warehouse.yaml").wait()
    page = show(result.recording)
    x, y, t = map(float, re.search(r"at \[(\S+), (\S+)\].* at (\S+)\ss", page.inner_text("#density p")).groups())
    page.click("#density .moment")
    assert float(page.inner_text("#clock")[:-2]) == t
    assert position(page, page.get_attribute(".body.marked", "data-agent")) == pytest.approx((x, y), abs=0.5)

    leasts = page.locator("#clearance figure >> nth=0").locator(".least").all_inner_texts()
    assert [text.split(":")[0] for text in leasts] == ["bodies", "walls"]
    [check] = [each for each in result.checks if each.name.startswith("clearance")]
    assert any(f"{check.agents[0]} from" in text and f"{check.t:.2f}" in text for text in leasts), (leasts, check)


def test_a_rider_between_floors_is_in_a_car(show):
    result = Run(SCENARIOS / "lift.yaml").wait()
    path = Recording(result.recording).trajectory("courier")
    page = show(result.recording)
    slide(page, round(path.t[(path.position[:, 2] > 1.5).argmax()], 1))
    assert page.locator("#map .floor-plan:has([data-agent=courier]) .lift.passing").count() == 1
    assert page.locator("#map .floor-plan :is(.lift.passing, .lift.here)").count() == 1


def test_all_of_it_works_by_keyboard(show, tmp_path):
    page = show(failures.record("hit from behind", tmp_path).recording)
    keys = page.keyboard

    def tab_to(selector, key="Tab"):
        for _ in range(60):
            keys.press(key)
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".command")
    assert page.evaluate("getSelection().toString()").startswith("hil run")
    tab_to("#failures .moment")
    keys.press("Enter")
    began = float(page.input_value("#time"))
    for key, seconds in (("ArrowRight", 0.02), ("ArrowLeft", 0), ("PageDown", -1)):
        keys.press(key)
        assert float(page.input_value("#time")) == pytest.approx(began + seconds, abs=1e-3)
    tab_to("#choice")
    keys.type("ann\n")
    assert [each.get_attribute("data-agent") for each in page.locator(".body.marked").all()] == ["ann"]
    tab_to("#map .floor-plan")
    for _ in range(4):
        keys.press("+")
    left, top, width, height = view(page)
    assert (left + width / 2, -top - height / 2) == pytest.approx(position(page, "ann"), abs=0.01)
    keys.press("ArrowRight")
    assert (view(page)[0] > left, width < 2) == (True, True)


def test_a_clip_is_shown_from_its_start(show, tmp_path):
    whole = Run(write_yaml(tmp_path / "s.yaml", failures.CASES["forbidden zone"].scenario)).wait()
    assert command("clip", whole.recording, "--from", 5, "--to", 9, "--output", tmp_path / "c.mcap").returncode == 0
    page = show(tmp_path / "c.mcap")
    assert (fact(page, "Valid"), fact(page, "Recorded"), page.get_attribute("#time", "min")) == (
        "from 5 to 9 s",
        "4 s",
        "5.0",
    )
    assert "leads into stairs" in page.inner_text(".cause")
    assert page.input_value(".banner .command").startswith("hil rerun")

"""Reports of real runs, as a browser shows them."""

import re
import textwrap

import pytest

from hil import Recording, Run
from hil.center.scheduler import WINDOW_NS
from hil.core.time import to_seconds
from tests.record.support import command
from tests.support import SCENARIOS, hil, room, write_yaml

MARKUP = "</script><img src=x onerror=alert(1)>&amp;'\"{{ 7 * 7 }}"
MINDS = """
    import hil

    class Blind(hil.Agent):
        remark: str = ""
        gives_up_at: float = 1000.0

        def step(self, state, me):
            if me.t >= self.gives_up_at:
                raise RuntimeError(self.remark)
            me.log("forward", since=me.t, remark=self.remark)
            me.measure("east " + self.remark, me.position[0])
            me.move(1, 0, 0)
"""


def crash(folder, name="crash", **params):
    """The runner goes at 1 m/s through the edge of a post at 3 s, 0.2 m deep, and through a wall at 6 s."""
    (folder / "blind_minds.py").write_text(textwrap.dedent(MINDS))
    body = {"kind": "agent", "radius": 0.25, "period": "100ms"}
    runner = {"id": "runner", "at": [1, 5], "mind": "blind_minds:Blind", "params": params, **body}
    post = {"id": "post", "kind": "robot", "at": [4, 5.3], "radius": 0.25, "period": "100ms"}
    checks = [
        {"clearance": {"agent": "post", "at_least": 0.1, "name": f"{name} gap"}},
        {"reaches": {"agent": "runner", "point": [8, 5]}},
    ]
    scenario = room(runner, post, duration="8s", walls=[[[7, 4], [7, 6]]], checks=checks, name=name)
    return Run(write_yaml(folder / "crash.yaml", scenario), record=folder / "crash.mcap").wait()


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    return crash(tmp_path_factory.mktemp("crash"))


def rows(page, within):
    cells = (row.locator("td").all_inner_texts() for row in page.locator(f"{within} tbody tr").all())
    return [[cell.replace("\N{NO-BREAK SPACE}", " ") for cell in row] for row in cells]


def fact(page, name):
    return page.locator(f".facts div:has(dt:text-is('{name}')) dd").inner_text()


def position(page, agent):
    x, y = re.findall(r"[-\d.]+", page.get_attribute(f"[data-agent='{agent}']", "transform"))
    return float(x), -float(y)


def slide(page, t):
    page.locator("#time").fill(str(t))


def test_a_failed_run_opens_at_its_failure(show, crashed):
    page = show(crashed.recording)
    assert (page.text_content("#verdict"), page.inner_text("#summary")) == ("fail", "1 of 2 checks failed.")
    assert fact(page, "Valid") == "from 0 to 8 s"
    assert "It began at 2.50 s, and was worst at 3.00 s" in page.inner_text("#failures")
    assert page.inner_text("#clock") == "2.50 s"
    assert position(page, "runner") == pytest.approx((3.5, 5), abs=0.01)
    assert page.locator(".body.marked").count() == 2
    assert rows(page, "#timing")[0][1] == str(crashed.ticks)


def test_the_map_follows_the_slider_the_play_button_and_any_time_on_the_page(show, crashed):
    page = show(crashed.recording)
    slide(page, 7.55)
    assert position(page, "runner") == pytest.approx((8.55, 5), abs=0.01)
    page.click("#play")
    page.wait_for_selector("#clock:text-is('8.00 s')")
    assert position(page, "runner") == pytest.approx((9, 5), abs=0.01)
    page.click("#failures .moment >> nth=1")
    assert page.inner_text("#clock") == "3.00 s"
    trail = page.locator(".trail.colour-0").evaluate("path => path.getBBox().width")
    assert trail * 0.005 == pytest.approx(8, abs=0.01)


def test_each_overlap_is_listed_once_though_no_check_looked_for_it(show, crashed):
    page = show(crashed.recording)
    wall, post = rows(page, "#overlaps")
    assert wall == ["6.00 s", "runner", "a wall", "250 mm"]
    assert (post[0], {*post[1:3]}, post[3]) == ("3.00 s", {"runner", "post"}, "200 mm")
    first = page.locator("#clearance figure").first
    assert re.search(r"bodies: least −0.200\sm, post from runner.*limit 0.1", first.text_content(), re.DOTALL)


def test_the_decisions_around_a_failure_and_the_measures(show, crashed):
    page = show(crashed.recording)
    decisions = [row for row in rows(page, "#decisions") if row[1] == "runner"]
    assert len(decisions) == 25
    assert decisions[19][1:3] == ["runner", "forward"]
    assert float(decisions[19][0][:-2]) <= crashed.checks[0].began < float(decisions[20][0][:-2]) + 0.005
    [(_, last, mean)] = rows(page, "#measures")
    assert [float(last), float(mean)] == pytest.approx([9, 5], abs=0.16)


def test_an_invalid_run_says_until_when_it_holds_and_its_text_stays_text(show, tmp_path):
    page = show(crash(tmp_path, MARKUP, remark=f"{MARKUP}\u202e", gives_up_at=5.0).recording)
    assert page.text_content("#verdict") == "invalid"
    assert 5 - to_seconds(WINDOW_NS) - 0.1 <= float(fact(page, "Valid").split()[3]) <= 5
    assert page.title() == f"{MARKUP}: invalid"
    for part in ("h1", "#problems", "#checks", "#failures", "[data-who=runner] code", "#measures", "#events"):
        assert MARKUP in page.locator(part).first.text_content()
    assert "\u202e" not in page.inner_text("main")
    assert page.locator("img").count() == 0


def test_injected_faults_are_listed_if_they_began(show, write):
    rover, door = (
        {"id": "rover", "kind": "robot", "at": [1, 1]},
        {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]]},
    )
    faults = [
        {"jitter": {"sender": "gate", "up_to": "80ms", "at": "1s", "lasts": "2s"}},
    ]
    with Run(write("faulty.yaml", room(rover, door, duration="10s", faults=faults)), paused=True) as run:
        run.inject({"jam": {"agent": "gate", "at": "3.5s"}})
        run.inject({"loss": {"at": "9s"}})
        run.advance(4)
        page = show(run.finish().recording)
    assert [row[:5] for row in rows(page, "#faults")] == [
        ["1.00 s", "3.00 s", "jitter", "all messages from gate to anyone", "up to 80 ms"],
        ["3.50 s", "4.00 s", "jam", "gate", "–"],
    ]
    assert page.locator(".strip .fault").first.get_attribute("style") == "left: 25.0%; width: 50.0%"


def test_a_recording_that_is_cut_short_has_no_verdict(show, tmp_path):
    whole = Run(SCENARIOS / "lobby.yaml", duration=20).wait().recording
    data = Recording(whole).path.read_bytes()
    (tmp_path / "cut.mcap").write_bytes(data[: len(data) // 2])
    page = show(tmp_path / "cut.mcap")
    assert (page.text_content("#verdict"), fact(page, "Valid")) == ("incomplete", "unknown")
    assert "cut.mcap is cut short" in page.inner_text("#notes")
    assert page.locator("#map [data-agent]").count() == 21
    assert "Where people were" in page.inner_text("#density")


def test_services_agree_with_their_checks(show):
    result = Run(SCENARIOS / "campus.yaml").wait()
    page = show(result.recording)
    services = {row[0]: row for row in rows(page, "#services")}
    assert services["delivery"][1:3] == ["3", "3"]
    assert float(services["delivery"][-1][:-2]) == pytest.approx(result.checks[0].value, abs=0.06)
    assert page.locator("#services .meter").count() == 4
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_building_has_a_plan_of_each_floor_and_the_figures_of_its_lift(show):
    result = Run(SCENARIOS / "lift.yaml").wait()
    page = show(result.recording)
    assert page.locator("#map figcaption").all_inner_texts() == ["ground", "first", "second"]
    for t, floor in ((0, 0), (int(result.sim_seconds), 2)):
        slide(page, t)
        assert page.locator(f"#map [data-floor='{floor}'] [data-agent=courier]").count() == 1
    [lift] = rows(page, "#services")
    assert lift[:3] == ["lift", "12", "12"]
    assert float(lift[5][:-2]) == round(result.checks[-1].value, 1)


@pytest.mark.realtime
def test_a_paced_run_shows_its_devices_and_says_that_their_poses_are_odometry(show):
    result = Run(SCENARIOS / "demo.yaml", bench=SCENARIOS / "demo.bench.yaml", fake=True, duration=3).wait()
    page = show(result.recording)
    assert "the poses of 'courier' are odometry alone" in page.inner_text("#notes")
    assert page.text_content("[data-agent=courier] .label") == "courier (fake)"
    assert [row[0] for row in rows(page, "#timing")] == ["device-minds", "devices", "sim-1"]
    [(name, readings, *_, greatest_error)] = rows(page, "#device-errors")
    assert name == "courier"
    assert int(readings) > 30
    assert 0 < float(greatest_error.split()[0]) < 200


def test_the_command_writes_beside_the_recording_and_imports_nothing_that_it_names(tmp_path):
    crash(tmp_path)
    (tmp_path / "blind_minds.py").write_text("open('imported', 'w')")
    done = hil("report", "crash.mcap")
    assert (done.returncode, done.stderr) == (0, "saved crash.html\n")
    assert "crash gap" in (tmp_path / "crash.html").read_text(encoding="utf-8")
    assert not (tmp_path / "imported").exists()


def test_the_command_never_overwrites_a_recording(crashed):
    done = command("report", crashed.recording, "--output", crashed.recording)
    assert (done.returncode, "never overwritten" in done.stderr) == (2, True)
    assert Recording(crashed.recording).damage is None

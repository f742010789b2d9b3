"""`hil view` in a real browser: a recording and a live run, from the beginning to the end."""

import re

import pytest
import trimesh
from playwright.sync_api import expect

import hil
from tests import support
from tests.support import room, wait_for
from tests.viewer.pages import MARKUP, choose, shows, viewing, where


def test_a_recording_is_drawn_with_a_model_and_answers_to_the_slider_play_and_a_click(page, write):
    box = trimesh.creation.box(bounds=[[-0.5, 0, -0.5], [0.5, 1, 0.5]])
    box.visual.vertex_colors = (0, 255, 0, 255)
    box.export("box.glb")
    walker = {"id": MARKUP, "kind": "agent", "at": [1, 2], "mind": "east:East"}
    write("east.py", "import hil\nclass East(hil.Agent):\n    def step(self, state, me): me.move(1, 0)")
    robot = {"id": "rover", "kind": "robot", "at": [3, 7], "radius": 0.8}
    hil.Run(write("s.yaml", room(walker, robot, duration="3s", name=MARKUP)), record="r.mcap").wait()
    with viewing(page, "r.mcap", "--model", "agent=box.glb"):
        expect(page.get_by_text("Recording, paused at 0.0 of 3 s")).to_be_visible()
        expect(page.get_by_text(MARKUP, exact=True).first).to_be_visible()
        expect(page.get_by_label("Agent", exact=True).first).to_have_value(MARKUP)
        at_first, _ = wait_for(lambda: where(page, "lime"), 60)
        page.get_by_role("slider").press("End")
        expect(page.get_by_text("Agent at 4.0, 2.0, 0.0; 1.0 m/s")).to_be_visible()
        wait_for(lambda: (centre := where(page, "lime")) and centre[0] > at_first + 40, 60)
        page.mouse.click(*where(page, "darkorange"))
        expect(page.get_by_text("Robot at 3.0, 7.0")).to_be_visible()
        page.get_by_role("slider").press("ArrowLeft")
        expect(page.get_by_text("Recording, paused at 3.0 of 3 s")).to_be_visible()
        page.get_by_role("button", name="Play").click()
        expect(page.get_by_text("Recording, ended at 3.0 of 3 s")).to_be_visible()


@pytest.mark.realtime
def test_a_person_walks_answers_turns_and_is_told_of_suspension_and_loss(page, write, broker):
    agents = [
        {"id": "me", "kind": "participant", "at": [3, 5], "period": "100ms"},
        {"id": "gate", "kind": "door", "between": [[6, 4], [6, 6]], "opens": "on_request", "stays_open": "5min"},
        {"id": MARKUP, "kind": "pedestrian", "at": [8, 5.5]},
    ]
    scenario = write("s.yaml", room(*agents, duration="10min"))
    with hil.Run(scenario, broker=broker.url, record="r", paused=True) as run, viewing(page, "--broker", broker.url):
        expect(page.get_by_text("2 simulated, 0 real (ringed), 0 stale (hollow)")).to_be_visible()
        choose(page, "Camera", "first person")
        expect(page.get_by_text("Walk with W A S D")).to_be_visible()
        run.resume()
        page.keyboard.down("ArrowUp")
        expect(page.get_by_text("Pedestrian at 5.8, 5.0, 0.0; 0.0 m/s")).to_be_visible()
        page.keyboard.up("ArrowUp")
        expect(page.get_by_text("Sees nobody.")).to_be_visible()
        assert where(page, "#5698dc") is None

        page.get_by_role("button", name="open gate").click()
        expect(page.get_by_text(f"Sees {MARKUP} 2.3 m.")).to_be_visible()
        wait_for(lambda: run.scene().doors == {"gate": 1} and where(page, "#5698dc"), 60)
        assert run.scene()["me"].position[0] == pytest.approx(5.8, abs=0.01)
        page.keyboard.down("a")
        wait_for(lambda: run.scene()["me"].heading)
        page.keyboard.up("a")
        choose(page, "Camera", "follow")
        wait_for(lambda: where(page, "#5698dc"), 60)

        run.set_speed(0.5)
        expect(page.get_by_role("alert")).to_have_text(re.compile("Suspended: the run is at speed 0.5"))
        broker.kill()
        expect(page.get_by_role("alert").first).to_have_text(re.compile("Lost: .*cannot be reached"))
        expect(page.get_by_text("0 simulated, 0 real (ringed), 2 stale (hollow)")).to_be_visible()
        wait_for(lambda: where(page, "#5698dc") is None, 60)
    assert next(filter(None, hil.Recording("r").trajectory("me").heading)) > 0  # to the left


def test_the_slider_of_a_clip_begins_at_its_start(page, write):
    hil.Run(write("s.yaml", room({"id": "rover", "kind": "robot", "at": [1, 1]}, duration="13s")), record="r").wait()
    assert support.hil("clip", "r", "--from", "10s", "--output", "clip.mcap").returncode == 0
    with viewing(page, "clip.mcap"):
        expect(page.get_by_role("slider")).to_have_attribute("aria-valuemin", "10")
        shows(page, "Recording, paused at 10.0 of 13 s")
        page.get_by_role("slider").press("Tab")
        page.keyboard.type("12.5")
        shows(page, "Recording, paused at 12.5 of 13 s")

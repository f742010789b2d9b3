"""`hil view` in a real browser. WebGL is in software here, so the window is small and the tests are few."""

import contextlib
import io
import re
import signal

import numpy as np
import psutil
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect

import hil
from tests.support import HIL, background, room, wait_for

MARKUP = "<img src=x onerror=alert(1)> *a*"
PATIENCE = 60_000  # milliseconds


@contextlib.contextmanager
def viewing(page, *arguments):
    """The page may fetch nothing but the viewer's own, and the viewer must end quietly at Ctrl-C."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 720, "height": 560})
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    with background(*HIL, "view", "--listen", "127.0.0.1:0", *arguments) as viewer:
        url = re.search(r"http://\S+", viewer.stdout.readline() or viewer.stderr.read())[0]
        listening = [each for each in psutil.Process(viewer.pid).net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        page.goto(f"{url}?fixedDpr=0.5")
        page.get_by_role("alert").filter(has_text="Software WebGL").get_by_role("button").dispatch_event("click")
        yield
        page.goto("about:blank")
        viewer.send_signal(signal.SIGINT)
        assert (*viewer.communicate(), viewer.returncode) == ("", "", 0)
    assert [each for each in requests if not each.startswith((url, "data:", "blob:"))] == []


def choose(page, label, option):
    page.get_by_label(label, exact=True).first.click()
    page.get_by_role("option", name=option, exact=True).click()


def where(page, colour):
    """The centre (x, y) of the pixels beside the panel that are of about this hue; None if there are hardly any."""
    picture = Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 380, "height": 560})))
    hue, saturation, _ = np.moveaxis(np.asarray(picture.convert("HSV"), int), -1, 0)
    wanted = Image.new("RGB", (1, 1), colour).convert("HSV").getpixel((0, 0))[0]
    rows, columns = np.nonzero((abs(hue - wanted) < 10) & (saturation > 90))
    return (columns.mean(), rows.mean()) if len(columns) > 20 else None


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
        wait_for(lambda: page.evaluate("document.activeElement === document.body"))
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

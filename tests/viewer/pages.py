"""Opens `hil view` in a real browser, and reads what it draws. WebGL is in software here, so the window is small."""

import contextlib
import io
import re
import signal

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import expect

from tests.support import HIL, background

MARKUP = "<img src=x onerror=alert(1)> *a*"
PATIENCE = 60_000  # milliseconds
CANVAS = {"x": 0, "y": 0, "width": 380, "height": 560}  # beside the panel


@contextlib.contextmanager
def viewing(page, *arguments):
    """Yields the address. The page may fetch nothing but the viewer's own, and Ctrl-C must end the viewer quietly."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with background(*HIL, "view", "--listen", "127.0.0.1:0", *arguments) as viewer:
        url = re.search(r"http://\S+", viewer.stdout.readline() or viewer.stderr.read())[0]
        listening = [each for each in psutil.Process(viewer.pid).net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        visit(page, url)
        yield url
        page.goto("about:blank")
        viewer.send_signal(signal.SIGINT)
        ending = (*viewer.communicate(), viewer.returncode)
        assert ending == ("", "", 0), ending
    assert [each for each in requests if not each.startswith((url, "data:", "blob:"))] == []


def visit(page, url):
    page.set_viewport_size({"width": 720, "height": 560})
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    page.goto(f"{url}?fixedDpr=0.5")
    page.get_by_role("alert").filter(has_text="Software WebGL").get_by_role("button").dispatch_event("click")
    expect(page.get_by_text("Software WebGL")).to_have_count(0)
    shows(page, "(ringed)")


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def field(page, label):
    return page.get_by_label(label, exact=True).first


def choose(page, label, option):
    field(page, label).click()
    page.get_by_role("option", name=option, exact=True).click()


def picture(page):
    return Image.open(io.BytesIO(page.screenshot(clip=CANVAS))).convert("RGB")


def where(page, colour):
    """The centre (x, y) of the pixels beside the panel that are of about this hue; None if there are hardly any."""
    rows, columns = np.nonzero(of_hue(picture(page), colour))
    return (columns.mean(), rows.mean()) if len(columns) > 20 else None


def of_hue(image, colour):
    hue, saturation, _ = np.moveaxis(np.asarray(image.convert("HSV"), int), -1, 0)
    wanted = Image.new("RGB", (1, 1), colour).convert("HSV").getpixel((0, 0))[0]
    return (abs((hue - wanted + 128) % 256 - 128) < 10) & (saturation > 90)


def labels(page):
    """The names in the scene. They are drawn by WebGL, so they are read from the browser's scene tree."""
    nodes = "Object.values(__viserSceneTree.getState()).map(node => node.message)"
    return set(page.evaluate(f"{nodes}.filter(each => each.type === 'LabelMessage').map(each => each.props.text)"))


def points(page, node, key="points"):
    """[k, 3], as the browser has them. There are none if the node is missing."""
    read = """([node, key]) => {
        const data = __viserSceneTree.getState()[node]?.message.props[key] ?? new Float32Array();
        return [...new Float32Array(data.buffer.slice(data.byteOffset, data.byteOffset + data.byteLength))];
    }"""
    return np.reshape(page.evaluate(read, [f"/world/{node}", key]), (-1, 3))


def camera_position(page):
    return np.array(page.evaluate("__viserMutable.camera.position.toArray()"))

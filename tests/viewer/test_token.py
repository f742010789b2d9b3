"""The viewer serves its page and its websocket only under the address that it printed."""

import contextlib
import re
import signal
from http.client import HTTPConnection
from urllib.parse import urlsplit

import viser
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import HIL, ROOT, background


@contextlib.contextmanager
def viewer():
    recording = ROOT / "tests" / "compatibility" / "0.1.0" / "run.mcap"
    with background(*HIL, "view", recording, "--listen", "127.0.0.1:0") as process:
        yield urlsplit(re.search(r"http://\S+", process.stdout.readline() or process.stderr.read())[0])
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")


def statuses(address, path):
    """Of a request for the page, and of one for the websocket."""
    with contextlib.closing(HTTPConnection(address)) as http:
        http.request("GET", path)
        response = http.getresponse()
        response.read()
    try:
        with connect(f"ws://{address}{path}", subprotocols=[f"viser-v{viser.__version__}"], proxy=None) as socket:
            assert socket.recv(timeout=30)
            return response.status, socket.response.status_code
    except InvalidStatus as refusal:
        return response.status, refusal.response.status_code


def test_only_the_printed_address_is_served_and_it_differs_each_time():
    with viewer() as earlier:
        pass
    with viewer() as url:
        token = url.path.strip("/")
        for path in ("/", "/index.html", earlier.path, f"/{token[:-1]}/", f"/{token}0/", f"/?{token}", "/%C3%A9/"):
            assert statuses(url.netloc, path) == (403, 403), path
        for path in (url.path, f"/{token}", f"/{token}?darkMode"):
            assert statuses(url.netloc, path) == (200, 101), path
    assert len(token) >= 32

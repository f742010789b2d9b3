"""Serves the page, and keeps each open tab up to date."""

import socket
import time

import rich

from hil.core.errors import InputError
from hil.ui.feeds import LiveFeed, RecordedFeed
from hil.ui.viewer.access import PrivateServer
from hil.ui.viewer.models import Models
from hil.ui.viewer.sensors import carriers
from hil.ui.viewer.tab import Tab

_DRAW_INTERVAL = 0.05  # seconds
_IDLE_INTERVAL = 0.3  # while no tab is open


class Viewer:
    def __init__(self, feed: LiveFeed | RecordedFeed, models: Models, listen: str) -> None:
        """`listen` is `HOST:PORT`."""
        self._feed = feed
        self._models = models
        self._carriers = carriers(feed.scenario)
        self._is_stopping = False
        self._tabs: dict[int, Tab] = {}
        host, port = _free_address(listen)
        rich.reconfigure(quiet=True)  # viser prints a banner, however quiet it is told to be.
        self._server = PrivateServer(host, port, feed.scenario.name)
        self._server.gui.configure_theme(show_logo=False, show_share_button=False)
        self._server.gui.main_panel.dock_right()
        self._server.scene.configure_default_lights(cast_shadow=False)
        if not (models.agents or models.buildings):  # Only the metal of a model needs this slow map.
            self._server.scene.configure_environment_map(None)
            self._server.scene.add_light_hemisphere("/sky", ground_color=(170, 170, 170), intensity=1.8)
        self.url = self._server.url

    def serve(self) -> None:
        """Until `stop` is called."""
        try:
            while not self._is_stopping:
                started = time.monotonic()
                self._draw()
                interval = _DRAW_INTERVAL if self._tabs else _IDLE_INTERVAL
                time.sleep(max(started + interval - time.monotonic(), 0))
        finally:
            self._server.stop()

    def stop(self) -> None:
        """It is safe in a signal handler. An exception there could interrupt viser in the middle of a message."""
        self._is_stopping = True

    def _draw(self) -> None:
        self._tabs = {
            number: self._tabs.get(number) or Tab(client, self._server.get_event_loop(), self._feed, self._models)
            for number, client in self._server.get_clients().items()
        }
        selected = [tab.selected for tab in self._tabs.values() if tab.selected]
        snapshot = self._feed.snapshot(focus=[*selected, *self._carriers])
        for tab in self._tabs.values():
            tab.show(snapshot)


def _free_address(listen: str) -> tuple[str, int]:
    """viser would silently use another port, and would wait for ever for an address that it cannot bind."""
    host, _, port = listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"--listen takes HOST:PORT, as in 127.0.0.1:8080; not {listen!r}.")
    try:
        socket.create_server((host, int(port))).close()
    except OSError as error:
        raise InputError(f"cannot listen on {listen}: {error.strerror}. Choose another --listen.") from None
    return host, int(port)

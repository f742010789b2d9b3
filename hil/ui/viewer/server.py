"""Serves the page, and keeps each open tab up to date."""

import socket
import time
import warnings

import rich
from viser import ClientHandle

from hil.core.errors import HilError, InputError
from hil.ui.feeds import LiveFeed, RecordedFeed
from hil.ui.viewer.access import PrivateServer
from hil.ui.viewer.choices import Chosen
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
        self._left_behind: Chosen | None = None
        """By the tab that closed last."""
        host, port = _free_address(listen)
        rich.reconfigure(quiet=True)  # viser prints a banner, however quiet it is told to be.
        # A tab can close while it is drawn. The rest of that picture is then not needed.
        warnings.filterwarnings("ignore", r"Queued a \w+ on a closed connection", UserWarning)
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
        """Safe to call in a signal handler. An exception there could interrupt viser in the middle of a message."""
        self._is_stopping = True

    def _draw(self) -> None:
        if isinstance(self._feed, LiveFeed) and self._feed.is_replaced:
            self._go_to_the_new_run(self._feed)
        self._update_tabs()
        selected = [name for tab in self._tabs.values() if (name := tab.prepare())]
        snapshot = self._feed.snapshot(focus=list(dict.fromkeys([*selected, *self._carriers])))
        for tab in self._tabs.values():
            tab.show(snapshot)

    def _update_tabs(self) -> None:
        """To viser, a reload is one tab that closes and another that opens. So that one goes on where the first was."""
        clients = self._server.get_clients()
        for number in self._tabs.keys() - clients.keys():
            self._left_behind = self._tabs.pop(number).choices.chosen
        for number in clients.keys() - self._tabs.keys():
            self._open_tab(clients[number], self._left_behind)
            self._left_behind = None

    def _open_tab(self, client: ClientHandle, chosen: Chosen | None) -> None:
        tab = self._tabs[client.client_id] = Tab(client, self._server.get_event_loop(), self._feed, self._models)
        if chosen is not None:
            tab.choices.restore(chosen)

    def _go_to_the_new_run(self, old: LiveFeed) -> None:
        try:
            self._feed = LiveFeed(old.controls)
        except HilError:
            return  # It is tried again for the next picture.
        self._carriers = carriers(self._feed.scenario)
        self._server.gui.set_panel_label(self._feed.scenario.name)
        for number, client in self._server.get_clients().items():
            if number in self._tabs:
                chosen = self._tabs[number].choices.chosen
                client.gui.reset()
                client.scene.reset()
                self._open_tab(client, chosen)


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

"""The dashboard's screen: lays out the panels, polls the feed ten times a second, and dispatches key presses."""

import asyncio
import contextlib
import functools
import gc
import itertools
import signal
import textwrap
import time
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container

from hil.analysis.account.account import Account
from hil.models.participant.protocol import participants
from hil.ui.dashboard import bars, panels
from hil.ui.dashboard.agent_list import AgentList
from hil.ui.dashboard.background import in_background
from hil.ui.dashboard.keys import Key, help_lines, hints, key_pair
from hil.ui.dashboard.lines import Line, boxed, length, span
from hil.ui.dashboard.map import MapView
from hil.ui.dashboard.pane import Pane
from hil.ui.dashboard.participant_keys import ParticipantKeys
from hil.ui.dashboard.steering import LiveSteering, RecordingSteering, Steering
from hil.ui.feeds import LiveFeed, RecordedFeed
from hil.wire.operator_protocol import verdict_line

_REFRESH_INTERVAL = 0.1  # seconds
_REFRESHES_PER_TABLE = 3  # Figures that change faster cannot be read.
# From this terminal size on, the side panels reach down to the bottom.
_ROOMY_COLUMNS = 120
_ROOMY_ROWS = 32
_DIALOG_WIDTH = 56  # columns


class Dashboard(App[None], inherit_bindings=False):
    """No widget ever has the focus, so every key reaches `on_key`, and nothing can swallow the stop key."""

    ENABLE_COMMAND_PALETTE = False
    CSS: ClassVar[str] = """
    Screen { layers: base over; align: center middle; overflow: hidden hidden; }
    #head, #notice, #keys { height: 1; }
    #body { layout: grid; grid-size: 2 2; grid-columns: 1fr 33; grid-rows: 1fr 7; grid-gutter: 0 2; padding: 0 1; }
    #detail { column-span: 2; }
    .roomy #body { grid-columns: 4fr 3fr; grid-rows: 3fr 1fr; grid-gutter: 1 3; padding: 1; }
    .roomy #side { row-span: 2; }
    .roomy #detail { column-span: 1; }
    .explaining #body, .roomy.explaining #body { grid-rows: 1fr 1fr; }
    .enlarged #body { layout: vertical; }
    .enlarged #map, .enlarged #side { display: none; }
    #dialog { layer: over; display: none; }
    """

    def __init__(self, feed: LiveFeed | RecordedFeed, started_by_run: bool = False) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, whether it is dark or light
        self._feed = feed
        self._started_by_run = started_by_run
        self._snapshot = feed.snapshot()
        self._map = MapView(feed.scenario)
        self._agent_list = AgentList(feed.scenario)
        self._steering: Steering = (
            LiveSteering(feed.controls, self.run_worker)
            if isinstance(feed, LiveFeed)
            else RecordingSteering(feed, self._show_failure)
        )
        self._participant: ParticipantKeys | None = None
        self._can_walk = isinstance(feed, LiveFeed) and bool(participants(feed.scenario))
        self._panes = {
            name: Pane(name, self.draw) for name in ("head", "map", "side", "detail", "notice", "keys", "dialog")
        }
        self._tab = "Agents"
        self._shows_help = False
        self._is_closing = False
        self._page: list[int] = []
        self._dialog: list[Line] = []
        self._refresh_now = asyncio.Event()

    def compose(self) -> ComposeResult:
        panes = self._panes
        yield panes["head"]
        yield Container(panes["map"], panes["side"], panes["detail"], id="body")
        yield from (panes["notice"], panes["keys"], panes["dialog"])

    def run_on_terminal(self) -> None:
        """Run until the dashboard is closed. A signal also closes it cleanly, so that the terminal is restored."""
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, lambda *_: self.close())
        gc.freeze()  # A full garbage collection would take as long as several refreshes.
        self.run()

    def close(self) -> None:
        """This may be called from any thread, and before the dashboard runs."""
        self._is_closing = True

    def on_mount(self) -> None:
        if self._can_walk and self._started_by_run:
            self._toggle_walking()
        self.run_worker(self._poll_feed())

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _ROOMY_COLUMNS and event.size.height >= _ROOMY_ROWS, "roomy")

    def on_key(self, event: events.Key) -> None:
        name = event.character if event.is_printable and event.character else event.key
        key = next((key for key in self._keys() if name in key.actions), None)
        showed_help = self._shows_help
        self._shows_help = False
        self._steering.question = []
        if name == "ctrl+c" and self._started_by_run and isinstance(self._steering, LiveSteering):
            self._steering.stop()
        elif name == "ctrl+c":
            self._ask_to_close()
        elif key is not None and (key.is_stop or not showed_help):
            key.actions[name]()
        self._respond_to_input()

    def on_click(self, event: events.Click) -> None:
        if not self.screen.region.contains_point(event.screen_offset):  # A drag can end outside the window.
            return
        pane, region = self.screen.get_widget_at(*event.screen_offset)
        x, y = event.screen_offset - region.offset
        if pane.id == "map" and (agent := self._map.agent_at(x, y - 1)) is not None:
            self._agent_list.selected = agent
        elif pane.id == "detail" and y == 0:
            ends = itertools.accumulate(each.cell_length for each in bars.tabs(self._tabs, self._tab))
            self._tab = next((tab for tab, end in zip(self._tabs, ends, strict=True) if x < end), self._tab)
        elif pane.id == "detail" and 0 <= y - 2 < len(self._page):
            self._agent_list.selected = self._page[y - 2]
        self._respond_to_input()

    def draw(self, with_tables: bool = True) -> None:
        panes = self._panes
        snapshot = self._snapshot
        steering = self._steering
        state = ("LOST", "red") if snapshot.lost else steering.state(snapshot.status)
        if isinstance(self._feed, RecordedFeed):
            origin = "recording"
            failures = [account.incident.began for account in self._feed.accounts]
        else:
            origin = "fakes" if any(device.fake for device in snapshot.status.devices) else ""
            failures = []
        panes["head"].show([bars.headline(snapshot.status, state, origin, failures, self.size.width)])
        panes["notice"].show([steering.notice or self._warning() or panels.legend(snapshot.scene)])
        self.set_class(self._tab == "Failure", "explaining")
        self._draw_map()
        if with_tables:
            panes["keys"].show([hints(self._keys(), self.size.width)])
            self._draw_side()
            self._draw_detail()
        self._draw_dialog()

    async def _poll_feed(self) -> None:
        due = time.monotonic()
        refreshes = 0
        while not self._is_closing:
            is_urgent = self._refresh_now.is_set()
            self._refresh_now.clear()
            focus = [self._agent_list.name] if self._agent_list.name else []
            listed = [self._feed.scenario.names[agent] for agent in self._page]
            state_before = self._snapshot.status.state
            self._snapshot = await in_background(functools.partial(self._feed.snapshot, focus, listed))
            self._map.update(self._snapshot.scene)
            self._agent_list.update(self._snapshot.scene)
            if self._participant is not None:
                self._participant.update(self._snapshot.scene)
                self._agent_list.selected = self._feed.scenario.numbers[self._participant.name]
            state_changed = state_before != self._snapshot.status.state
            self.draw(with_tables=is_urgent or state_changed or refreshes % _REFRESHES_PER_TABLE == 0)
            refreshes += 1
            if not is_urgent:
                due += _REFRESH_INTERVAL
            due = max(due, time.monotonic())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._refresh_now.wait(), due - time.monotonic())
        self.exit()

    def _respond_to_input(self) -> None:
        """Redraw at once from the last snapshot, because the next snapshot may be slow to come."""
        self.draw()
        self._refresh_now.set()

    def _keys(self) -> list[Key]:
        """The keys that work now. If several match a press, the first in the list handles it."""
        keys = self._steering.keys(self._snapshot.status)
        camera = self._map.camera
        agents = self._agent_list
        if self._steering.question:
            return keys

        if self._can_walk:
            hint = "overview" if self._participant else "walk"
            keys.insert(1, Key("w", "Walk as the participant, or stop doing so", {"w": self._toggle_walking}, hint))
        if self._participant is not None:
            keys[1:1] = self._participant.keys()
        else:
            pans = key_pair(lambda way: camera.pan(way, 0), "left", "right")
            pans |= key_pair(lambda way: camera.pan(0, way), "down", "up")
            keys += [
                Key(
                    "j k",
                    "Select the next or previous agent; or click on one",
                    key_pair(agents.move, "k", "j"),
                    "select",
                ),
                Key("J K", "Select the next or previous entry", key_pair(agents.move_by_entry, "K", "J")),
                Key("f", "Follow the selected agent", {"f": self._toggle_following}),
                Key("arrows", "Pan", pans),
            ]
            if len(self._feed.scenario.world.floors) > 1:
                keys.append(
                    Key("pgup pgdn", "Show another floor", key_pair(camera.change_floor, "pagedown", "pageup"), "floor")
                )
        close = "Close the dashboard. The run goes on." if isinstance(self._feed, LiveFeed) else "Close the dashboard"
        return [
            *keys,
            Key("tab", "Choose the lower panel", key_pair(self._next_tab, "shift+tab", "tab"), "panel"),
            Key("enter", "Enlarge or shrink the lower panel", {"enter": lambda: self.toggle_class("enlarged")}),
            Key("+ -", "Zoom", key_pair(camera.zoom, "-", "+") | key_pair(camera.zoom, "_", "="), "zoom"),
            Key("0", "Show the whole world", {"0": camera.fit}),
            Key("q", close, {"q": self._ask_to_close}, "close"),
            Key("?", "Show these keys", {"?": self._open_help}, "keys"),
        ]

    @property
    def _tabs(self) -> list[str]:
        tabs = ["Agents", "Devices", "Hosts", "Checks", "Events", "Decision"]
        if self._account is not None:
            tabs.append("Failure")
        return tabs if self._participant is None else ["Person", *tabs]

    @property
    def _account(self) -> Account | None:
        return self._feed.account if isinstance(self._feed, RecordedFeed) else None

    def _show_failure(self, account: Account) -> None:
        scenario = self._feed.scenario
        self._tab = "Failure"
        self._map.account = account
        if account.agents:
            self._agent_list.selected = scenario.numbers[account.agents[0]]
        if account.outlines and account.outlines[0].floor is not None:
            self._map.camera.floor = account.outlines[0].floor
        self._map.camera.is_following = bool(account.agents)

    def _next_tab(self, direction: int) -> None:
        self._tab = self._tabs[(self._tabs.index(self._tab) + direction) % len(self._tabs)]

    def _ask_to_close(self) -> None:
        self._steering.close(self._snapshot.status, self.exit)

    def _open_help(self) -> None:
        self._shows_help = True

    def _toggle_following(self) -> None:
        self._map.camera.is_following = not self._map.camera.is_following

    def _toggle_walking(self) -> None:
        assert isinstance(self._feed, LiveFeed)
        if self._participant is None:
            show_error = functools.partial(self._steering.notify, style="bold yellow", seconds=2.0)
            self._participant = ParticipantKeys(self._feed.controls, self._snapshot.scene, self.run_worker, show_error)
            self._participant.choose(self._agent_list.name)
        else:
            self._participant = None
        self._map.camera.is_following = self._participant is not None
        self._tab = self._tabs[0]

    def _warning(self) -> Line:
        status = self._snapshot.status
        if status.state == "paused" and status.unconfirmed:
            return [span(f" Waiting for {', '.join(status.unconfirmed)} to confirm.", "yellow")]
        if outcome := self._snapshot.outcome:
            return [span(" ".join([" The run is over.", verdict_line(outcome.verdict), *outcome.reasons[:1]]), "bold")]
        if status.state == "ended" and isinstance(self._feed, LiveFeed):
            return [span(" The run is over. This is the last that was seen of it.", "bold")]
        if failure := next((e for e in self._snapshot.events if e.level == "error" and e.t == status.t), None):
            return [span(f" ✗ {failure.text}", "bold red")]
        if self._participant is not None and (reason := self._participant.participant_view.suspended):
            return [span(f" SUSPENDED: {reason}.", "bold yellow")]
        return []

    def _draw_map(self) -> None:
        pane = self._panes["map"]
        camera = self._map.camera
        scenario = self._feed.scenario
        if min(pane.size) < 2:
            return
        camera.cells = (pane.size.width, pane.size.height - 1)
        only = None
        notes = []
        if self._participant is not None:
            camera.is_following = True
            names = [self._participant.name, *(each["id"] for each in self._participant.participant_view.sees)]
            only = [scenario.numbers.get(name, -1) for name in names]
            notes = [f"what {self._participant.name} sees"]
        elif camera.is_following:
            notes = [f"following {self._agent_list.name}"]
        picture = self._map.draw(self._snapshot.scene, self._agent_list.selected, only)
        if len(scenario.world.floors) > 1:
            notes.insert(0, scenario.world.floors[camera.floor].name)
        pane.show([bars.map_title(camera, notes, pane.size.width), *picture])

    def _draw_side(self) -> None:
        """Each panel uses at most its share of the height, and the events get the rest."""
        width, height = self._panes["side"].size
        is_roomy = self.has_class("roomy")
        titles = ["Checks", "Devices", "Hosts"] if self._snapshot.status.devices else ["Checks", "Hosts"]
        if is_roomy:
            titles.append("Decision")
        lines: list[Line] = []
        for done, title in enumerate(titles):
            share = max((height - len(lines) - 3) // (len(titles) - done), 3)
            lines += self._panel(title, width, share)
            if is_roomy or len(titles) < 3:
                lines.append([])
        self._panes["side"].show(lines + self._panel("Events", width, height - len(lines)))

    def _draw_detail(self) -> None:
        width, height = self._panes["detail"].size
        self._page = self._agent_list.page(max(height - 2, 1)) if self._tab == "Agents" else []
        self._panes["detail"].show(
            [bars.tabs(self._tabs, self._tab), *self._panel(self._tab, width, max(height - 1, 2))]
        )

    def _panel(self, title: str, width: int, height: int) -> list[Line]:
        snapshot = self._snapshot
        match title:
            case "Person" if self._participant is not None:
                return panels.person(self._participant.name, self._participant.participant_view, width, height)
            case "Agents":
                return panels.agents(snapshot, self._page, self._agent_list.selected, width, height)
            case "Checks" if isinstance(self._feed, RecordedFeed):
                heading = "Checks: INVALID run" if self._feed.problems else "Checks at the end"
                return panels.checks(snapshot, heading, width, height)
            case "Checks":
                return panels.checks(snapshot, title, width, height)
            case "Failure" if self._account is not None:
                return panels.failure(self._account, width, height)
            case "Decision":
                return panels.decision(snapshot, self._agent_list.name, width, height)
        panel = {"Devices": panels.devices, "Hosts": panels.hosts, "Events": panels.events}[title]
        return panel(snapshot, width, height)

    def _draw_dialog(self) -> None:
        pane = self._panes["dialog"]
        lines = self._steering.question
        if self._shows_help:
            lines = help_lines(self._keys())
        elif not lines and (lost := self._snapshot.lost):
            text = f"{lost[0].upper()}{lost[1:]} All that is shown dates from {self._snapshot.status.t:.1f} s."
            lines = [[span("LOST", "bold red")], *([span(row)] for row in textwrap.wrap(text, _DIALOG_WIDTH))]
        if lines:
            lines = boxed(lines[: max(self.size.height - 4, 1)])  # The top line and the stop key stay in view.
        if lines != self._dialog:
            self._dialog = lines
            pane.display = bool(lines)
            pane.styles.width = max(map(length, lines), default=0)
            pane.styles.height = len(lines)
        pane.show(lines)

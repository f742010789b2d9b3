"""The dashboard's screen: lays the panels out, asks the feed ten times a second, and hands keys to their owners."""

import asyncio
import contextlib
import functools
import gc
import itertools
import signal
import textwrap
import time
from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container

from hil.models.participant.protocol import participants
from hil.ui.dashboard import bars, panels
from hil.ui.dashboard.agent_list import Roll
from hil.ui.dashboard.keys import Key, help_lines, hints
from hil.ui.dashboard.lines import Line, boxed, length, span
from hil.ui.dashboard.map import Atlas
from hil.ui.dashboard.pane import Pane
from hil.ui.dashboard.steering import Operator, Player, Steering, in_background
from hil.ui.dashboard.walking import Walker
from hil.ui.feeds import LiveFeed, RecordedFeed

_FRAME = 0.1  # seconds
_FRAMES_PER_TABLE = 3  # Figures that change faster cannot be read.
_ROOMY = (120, 32)  # the columns and rows from which the side panels reach down to the bottom


class Dashboard(App[None], inherit_bindings=False):
    """No widget ever has the focus, so every key comes to `on_key`, and nothing can keep the stop key from it."""

    ENABLE_COMMAND_PALETTE = False
    CSS: ClassVar[str] = """
    Screen { layers: base over; align: center middle; overflow: hidden hidden; }
    #head, #notice, #keys { height: 1; }
    #body { layout: grid; grid-size: 2 2; grid-columns: 1fr 33; grid-rows: 1fr 7; grid-gutter: 0 2; padding: 0 1; }
    #detail { column-span: 2; }
    .roomy #body { grid-columns: 4fr 3fr; grid-rows: 3fr 1fr; grid-gutter: 1 3; padding: 1; }
    .roomy #side { row-span: 2; }
    .roomy #detail { column-span: 1; }
    .enlarged #body { layout: vertical; }
    .enlarged #map, .enlarged #side { display: none; }
    #dialog { layer: over; display: none; }
    """

    def __init__(self, feed: LiveFeed | RecordedFeed, is_the_runs_own: bool = False) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, whether it is dark or light
        self._feed, self._is_the_runs_own = feed, is_the_runs_own
        self._snapshot = feed.look()
        self._atlas, self._roll = Atlas(feed.scenario), Roll(feed.scenario)
        self._steering: Steering = (
            Operator(feed.controls, self.run_worker) if isinstance(feed, LiveFeed) else Player(feed)
        )
        self._walker: Walker | None = None
        self._can_walk = isinstance(feed, LiveFeed) and bool(participants(feed.scenario))
        self._panes = {
            name: Pane(name, self.draw) for name in ("head", "map", "side", "detail", "notice", "keys", "dialog")
        }
        self._tab = "Agents"
        self._is_helping = self._is_closing = False
        self._page: list[int] = []
        self._dialog: list[Line] = []
        self._is_wanted_now = asyncio.Event()

    def compose(self) -> ComposeResult:
        panes = self._panes
        yield panes["head"]
        yield Container(panes["map"], panes["side"], panes["detail"], id="body")
        yield from (panes["notice"], panes["keys"], panes["dialog"])

    def take_the_terminal(self) -> None:
        """Run until it is closed. A signal closes it in order too, so that the terminal is given back."""
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, lambda *_: self.close())
        gc.freeze()  # A full collection would cost several frames.
        self.run()

    def close(self) -> None:
        """It is safe on any thread, and before it runs."""
        self._is_closing = True

    def on_mount(self) -> None:
        if self._can_walk and self._is_the_runs_own:
            self._toggle_walking()
        self.run_worker(self._keep_looking())

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _ROOMY[0] and event.size.height >= _ROOMY[1], "roomy")

    def on_key(self, event: events.Key) -> None:
        name = event.character if event.is_printable and event.character else event.key
        key = next((key for key in self._keys() if name in key.actions), None)
        was_helping, self._is_helping, self._steering.question = self._is_helping, False, []
        if name == "ctrl+c" and self._is_the_runs_own and isinstance(self._steering, Operator):
            self._steering.stop()
        elif name == "ctrl+c":
            self._ask_to_close()
        elif key is not None and (key.is_stop or not was_helping):
            key.actions[name]()
        self._respond()

    def on_click(self, event: events.Click) -> None:
        if not self.screen.region.contains_point(event.screen_offset):  # A drag can end outside the window.
            return
        pane, region = self.screen.get_widget_at(*event.screen_offset)
        x, y = event.screen_offset - region.offset
        if pane.id == "map" and (agent := self._atlas.agent_at(x, y - 1)) is not None:
            self._roll.selected = agent
        elif pane.id == "detail" and y == 0:
            ends = itertools.accumulate(each.cell_length for each in bars.tabs(self._tabs, self._tab))
            self._tab = next((tab for tab, end in zip(self._tabs, ends, strict=True) if x < end), self._tab)
        elif pane.id == "detail" and 0 <= y - 2 < len(self._page):
            self._roll.selected = self._page[y - 2]
        self._respond()

    def draw(self, with_tables: bool = True) -> None:
        panes, snapshot, steering = self._panes, self._snapshot, self._steering
        state = ("LOST", "red") if snapshot.lost else steering.state(snapshot.status)
        if isinstance(self._feed, RecordedFeed):
            origin, failures = "recording", self._feed.failures
        else:
            origin, failures = "fakes" * any(device.fake for device in snapshot.status.devices), []
        panes["head"].show([bars.headline(snapshot.status, state, origin, failures, self.size.width)])
        panes["notice"].show([steering.notice or self._warning() or panels.legend(snapshot.scene)])
        self._draw_map()
        if with_tables:
            panes["keys"].show([hints(self._keys(), self.size.width)])
            self._draw_side()
            self._draw_detail()
        self._draw_dialog()

    async def _keep_looking(self) -> None:
        due = time.monotonic()
        for frame in itertools.takewhile(lambda _: not self._is_closing, itertools.count()):
            is_urgent = self._is_wanted_now.is_set()
            self._is_wanted_now.clear()
            focus, listed = [*filter(None, [self._roll.name])], [self._feed.scenario.names[a] for a in self._page]
            state_before = self._snapshot.status.state
            self._snapshot = await in_background(functools.partial(self._feed.look, focus, listed))
            self._atlas.update(self._snapshot.scene)
            self._roll.update(self._snapshot.scene)
            if self._walker is not None:
                self._walker.update(self._snapshot.scene)
                self._roll.selected = self._feed.scenario.numbers[self._walker.name]
            has_turned = state_before != self._snapshot.status.state
            self.draw(with_tables=is_urgent or has_turned or frame % _FRAMES_PER_TABLE == 0)
            due = max(due + _FRAME * (not is_urgent), time.monotonic())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_wanted_now.wait(), due - time.monotonic())
        self.exit()

    def _respond(self) -> None:
        """Show at once what is known, as the next look may be slow."""
        self.draw()
        self._is_wanted_now.set()

    def _keys(self) -> list[Key]:
        """The first of them that takes a press gets it."""
        keys, camera, roll = self._steering.keys(self._snapshot.status), self._atlas.camera, self._roll
        if self._steering.question:
            return keys

        def either(action: Callable[[int], None], less: str, more: str) -> dict[str, Callable[[], None]]:
            return {less: lambda: action(-1), more: lambda: action(1)}

        if self._can_walk:
            hint = "overview" if self._walker else "walk"
            keys.insert(1, Key("w", "Walk as the participant, or stop doing so", {"w": self._toggle_walking}, hint))
        if self._walker is not None:
            keys[1:1] = self._walker.keys()
        else:
            pans = either(lambda way: camera.pan(way, 0), "left", "right")
            pans |= either(lambda way: camera.pan(0, way), "down", "up")
            keys += [
                Key("j k", "Select the next or previous agent; or click on one", either(roll.move, "k", "j"), "select"),
                Key("J K", "Select the next or previous entry", either(roll.move_by_entry, "K", "J")),
                Key("f", "Follow the selected agent", {"f": self._toggle_following}),
                Key("arrows", "Pan", pans),
            ]
            if len(self._feed.scenario.world.floors) > 1:
                keys.append(Key("pgup pgdn", "Show another floor", either(camera.climb, "pagedown", "pageup"), "floor"))
        close = "Close the dashboard" + ". The run goes on." * isinstance(self._feed, LiveFeed)
        return [
            *keys,
            Key("tab", "Choose the lower panel", either(self._turn_tab, "shift+tab", "tab"), "panel"),
            Key("enter", "Enlarge it, or shrink it again", {"enter": lambda: self.toggle_class("enlarged")}),
            Key("+ -", "Zoom", either(camera.zoom, "-", "+") | either(camera.zoom, "_", "="), "zoom"),
            Key("0", "Show the whole world", {"0": camera.fit}),
            Key("q", close, {"q": self._ask_to_close}, "close"),
            Key("?", "Show these keys", {"?": self._help}, "keys"),
        ]

    @property
    def _tabs(self) -> list[str]:
        return ["Person"] * (self._walker is not None) + ["Agents", "Devices", "Hosts", "Checks", "Events", "Decision"]

    def _turn_tab(self, direction: int) -> None:
        self._tab = self._tabs[(self._tabs.index(self._tab) + direction) % len(self._tabs)]

    def _ask_to_close(self) -> None:
        self._steering.close(self._snapshot.status, self.exit)

    def _help(self) -> None:
        self._is_helping = True

    def _toggle_following(self) -> None:
        self._atlas.camera.is_following ^= True

    def _toggle_walking(self) -> None:
        assert isinstance(self._feed, LiveFeed)
        if self._walker is None:
            complain = functools.partial(self._steering.tell, style="bold yellow", seconds=2.0)
            self._walker = Walker(self._feed.controls, self._snapshot.scene, self.run_worker, complain)
            self._walker.choose(self._roll.name)
        else:
            self._walker = None
        self._atlas.camera.is_following, self._tab = self._walker is not None, self._tabs[0]

    def _warning(self) -> Line:
        status = self._snapshot.status
        if status.state == "paused" and status.unconfirmed:
            return [span(f" Waiting for {', '.join(status.unconfirmed)} to confirm.", "yellow")]
        if status.state == "ended" and isinstance(self._feed, LiveFeed):
            return [span(" The run is over. This is the last that was seen of it.", "bold")]
        if failure := next((e for e in self._snapshot.events if e.level == "error" and e.t == status.t), None):
            return [span(f" ✗ {failure.text}", "bold red")]
        if self._walker is not None and (reason := self._walker.outlook.suspended):
            return [span(f" SUSPENDED: {reason}.", "bold yellow")]
        return []

    def _draw_map(self) -> None:
        pane, camera, scenario = self._panes["map"], self._atlas.camera, self._feed.scenario
        if min(pane.size) < 2:
            return
        camera.cells, only, notes = (pane.size.width, pane.size.height - 1), None, []
        if self._walker is not None:
            self._atlas.camera.is_following = True
            names = [self._walker.name, *(each["id"] for each in self._walker.outlook.sees)]
            only, notes = [scenario.numbers.get(name, -1) for name in names], [f"what {self._walker.name} sees"]
        elif camera.is_following:
            notes = [f"following {self._roll.name}"]
        picture = self._atlas.draw(self._snapshot.scene, self._roll.selected, only)
        floor = [scenario.world.floors[camera.floor].name] * (len(scenario.world.floors) > 1)
        pane.show([bars.map_title(camera, [*floor, *notes], pane.size.width), *picture])

    def _draw_side(self) -> None:
        """Each panel takes what it needs of its share, and the events get the rest."""
        (width, height), is_roomy = self._panes["side"].size, self.has_class("roomy")
        titles = ["Checks", *["Devices"] * bool(self._snapshot.status.devices), "Hosts", *["Decision"] * is_roomy]
        lines: list[Line] = []
        for done, title in enumerate(titles):
            share = max((height - len(lines) - 3) // (len(titles) - done), 3)
            lines += [*self._panel(title, width, share), *[[]] * (is_roomy or len(titles) < 3)]
        self._panes["side"].show(lines + self._panel("Events", width, height - len(lines)))

    def _draw_detail(self) -> None:
        width, height = self._panes["detail"].size
        self._page = self._roll.page(max(height - 2, 1)) if self._tab == "Agents" else []
        self._panes["detail"].show(
            [bars.tabs(self._tabs, self._tab), *self._panel(self._tab, width, max(height - 1, 2))]
        )

    def _panel(self, title: str, width: int, height: int) -> list[Line]:
        snapshot = self._snapshot
        match title:
            case "Person" if self._walker is not None:
                return panels.person(self._walker.name, self._walker.outlook, width, height)
            case "Agents":
                return panels.agents(snapshot, self._page, self._roll.selected, width, height)
            case "Checks" if isinstance(self._feed, RecordedFeed):
                heading = "Checks: INVALID run" if self._feed.problems else "Checks at the end"
                return panels.checks(snapshot, heading, width, height)
            case "Checks":
                return panels.checks(snapshot, title, width, height)
            case "Decision":
                return panels.decision(snapshot, self._roll.name, width, height)
        panel = {"Devices": panels.devices, "Hosts": panels.hosts, "Events": panels.events}[title]
        return panel(snapshot, width, height)

    def _draw_dialog(self) -> None:
        pane, lines = self._panes["dialog"], self._steering.question
        if self._is_helping:
            lines = help_lines(self._keys())
        elif not lines and (lost := self._snapshot.lost):
            text = f"{lost[0].upper()}{lost[1:]} All that is shown dates from {self._snapshot.status.t:.1f} s."
            lines = [[span("LOST", "bold red")], *([span(row)] for row in textwrap.wrap(text, 56))]
        lines = lines and boxed(lines[: max(self.size.height - 4, 1)])  # The top line and the stop key stay in view.
        if lines != self._dialog:
            self._dialog, pane.display = lines, bool(lines)
            pane.styles.width, pane.styles.height = max(map(length, lines), default=0), len(lines)
        pane.show(lines)

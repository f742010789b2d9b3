"""The part of the panel that plays a recording. All tabs share one playback position, and one speed."""

from viser import GuiApi, GuiDropdownHandle, GuiEvent, GuiSliderHandle

from hil.analysis.account.account import Account
from hil.ui.feeds import RecordedFeed
from hil.ui.viewer.descriptions import describe_verdict
from hil.ui.viewer.keyboard import add_key

_SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0)}
_STEP = 0.01  # seconds, of the slider


class Player:
    def __init__(self, gui: GuiApi, feed: RecordedFeed) -> None:
        self._feed = feed
        self._wants_a_failure = False
        start = feed.recording.start
        gui.add_html(describe_verdict(feed.verdict) if feed.verdict else "")
        self._slider = gui.add_slider("Time", start, max(feed.recording.duration, start + _STEP), _STEP, start)
        self._slider.on_update(self._seek)
        self._shown: float | None = None
        self._button = gui.add_button("Play")
        self._button.on_click(lambda _: self._toggle_playing())
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS))
        self._speed.on_update(self._set_speed)
        self._shown_speed: float | None = None
        gui.add_button("Next failure", visible=bool(feed.accounts)).on_click(lambda _: self._ask_for_a_failure())
        add_key(gui, "P", "Play or pause", self._toggle_playing)
        add_key(gui, "J", "Go back a second", lambda: feed.seek(feed.t - 1))
        add_key(gui, "L", "Go on a second", lambda: feed.seek(feed.t + 1))
        add_key(gui, "N", "Next failure", self._ask_for_a_failure)

    def go_to_a_failure(self) -> Account | None:
        """If one was asked for. It is done between two pictures, so that the camera is aimed by that time's scene."""
        if not self._wants_a_failure:
            return None
        self._wants_a_failure = False
        return self._feed.next_failure()

    def show(self) -> None:
        # Setting an input every time would disturb a user who is changing it.
        self._button.label = "Pause" if self._feed.is_playing else "Play"
        if (t := round(self._feed.t, 2)) != self._shown:
            self._slider.value = self._shown = t  # type: ignore[misc]
        if (speed := self._feed.speed) != self._shown_speed:
            self._shown_speed = speed
            self._speed.value = f"{speed:g}×"  # type: ignore[misc]

    def _toggle_playing(self) -> None:
        if self._feed.is_playing:
            self._feed.pause()
        else:
            self._feed.play()

    def _ask_for_a_failure(self) -> None:
        self._wants_a_failure = True

    def _set_speed(self, event: GuiEvent[GuiDropdownHandle[str]]) -> None:
        if event.client is not None:
            self._feed.set_speed(_SPEEDS[self._speed.value])

    def _seek(self, event: GuiEvent[GuiSliderHandle[float]]) -> None:
        if event.client is not None:
            # The first digit of a typed time may lie before a clip's start. It must stay in the box all the same.
            recording = self._feed.recording
            self._shown = round(min(max(self._slider.value, recording.start), recording.duration), 2)
            self._feed.seek(self._slider.value)

"""The part of the panel that plays a recording. All tabs share one playback position."""

from viser import GuiApi, GuiEvent, GuiSliderHandle

from hil.ui.feeds import RecordedFeed

_SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0)}


class Player:
    def __init__(self, gui: GuiApi, feed: RecordedFeed) -> None:
        self._feed = feed
        self._slider = gui.add_slider("Time", 0.0, max(feed.recording.duration, 0.01), 0.01, 0.0)
        self._slider.on_update(self._seek)
        self._shown: float | None = None
        self._button = gui.add_button("Play")
        self._button.on_click(self._toggle_playing)
        speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value=f"{feed.speed:g}×")
        speed.on_update(lambda _: feed.set_speed(_SPEEDS[speed.value]))
        gui.add_button("Next failure", visible=bool(feed.accounts)).on_click(self._go_to_a_failure)

    def show(self) -> None:
        self._button.label = "Pause" if self._feed.is_playing else "Play"
        t = round(self._feed.t, 2)
        if t != self._shown:  # Setting the slider every time would disturb a user who is dragging it.
            self._slider.value = self._shown = t  # type: ignore[misc]

    def _toggle_playing(self, _: object) -> None:
        if self._feed.is_playing:
            self._feed.pause()
        else:
            self._feed.play()

    def _go_to_a_failure(self, _: object) -> None:
        self._feed.next_failure()

    def _seek(self, event: GuiEvent[GuiSliderHandle[float]]) -> None:
        if event.client is not None:
            self._shown = round(self._slider.value, 2)
            self._feed.seek(self._slider.value)

"""Grids, such as a fire or a gas leak, as pictures on the floor."""

from viser import ImageHandle, SceneApi

from hil.core.messages import Message, Z
from hil.core.scenario import Scenario
from hil.core.scene import Scene
from hil.core.tile import TILE, Tile
from hil.ui.viewer.view import FLAT, ROOT, View

_ABOVE_THE_FLOOR = 0.02  # metres
_MIN_PIXELS = 256  # along the longer side; the browser would blur the cells of a smaller picture


class Tiles:
    def __init__(self, api: SceneApi, scenario: Scenario) -> None:
        self._api = api
        self._scenario = scenario
        self._drawn: dict[str, tuple[int, ImageHandle | None]] = {}
        """By sender: the stamp of the message that was drawn, and its picture."""

    def show(self, scene: Scene, view: View) -> None:
        latest = scene.latched.get(TILE, {})
        for sender, message in latest.items():
            stamp_ns, picture = self._drawn.get(sender, (None, None))
            if stamp_ns != message.stamp_ns:
                self._drawn[sender] = (message.stamp_ns, self._draw(message, picture))
        for sender, (_, picture) in self._drawn.items():
            if picture is not None:
                floor = self._scenario.world.floor_at(picture.position[Z])
                picture.visible = sender in latest and view.floor in (None, floor)

    def _draw(self, message: Message, picture: ImageHandle | None) -> ImageHandle | None:
        number = self._scenario.numbers.get(message.sender)
        if number is None or (tile := Tile.read(message.body)) is None:
            return picture
        image = tile.image()[::-1]  # viser lays the first row in the south.
        zoom = max(_MIN_PIXELS // max(image.shape[:2]), 1)
        image = image.repeat(zoom, axis=0).repeat(zoom, axis=1)
        if picture is not None:
            picture.image = image
            return picture
        entry = self._scenario.entry_of(number)
        (left, bottom), (right, top) = tile.area
        centre = ((left + right) / 2, (bottom + top) / 2, entry.starts[number - entry.first, Z] + _ABOVE_THE_FLOOR)
        path = f"{ROOT}/tile-{number}"
        return self._api.add_image(path, image, right - left, top - bottom, format="png", position=centre, **FLAT)

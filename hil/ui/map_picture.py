"""Draws the floors of a map side by side, with a grid from which coordinates can be read."""

import html
import io
import math
import unicodedata
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from hil.core.arrays import Floats
from hil.core.text import printable
from hil.core.world import Rectangle
from hil.ui.map_floors import MapFloor

FORMATS = (".png", ".svg")

_WALL = "#222222"
_EDGE = "#c01818"
_DOOR = "#009e73"
_LIFT = "#8050c0"
_PLACE = "#0b62b5"
_GRID = "#e8e8e8"
_SCALE = "#777777"
_KEY = {"wall": _WALL, "edge of the floor": _EDGE, "door": _DOOR, "lift": _LIFT, "place": _PLACE}
_PIXELS_PER_METRE = 40
_FLOOR_SIDES = (1100, 2400)  # the least and the most pixels along the longer side of a floor
_LONGEST_SIDE = 5000  # pixels, of all floors together
_BORDER = 60  # pixels round a floor
_GRID_SPACING = 60  # pixels, at least
_FINER = 2  # Pillow does not smooth lines, so the picture is drawn larger and then reduced.


@dataclass
class _Sheet:
    """The lines and texts of a picture, in pixels, with y down."""

    width: int
    height: int
    lines: list[tuple[Floats, str, int]] = field(default_factory=list)
    """Segments [k, 4], their colour and their width."""
    texts: list[tuple[str, float, float, str, int]] = field(default_factory=list)
    """A text, its middle, its colour and its size."""


def draw(floors: list[MapFloor], bounds: Rectangle, suffix: str) -> bytes:
    size = np.subtract(bounds[1], bounds[0])
    columns = int(np.clip(round(math.sqrt(1.5 * len(floors) * size[1] / size[0])), 1, len(floors)))
    layout = np.array([columns, math.ceil(len(floors) / columns)])
    scale = np.clip(_PIXELS_PER_METRE * size.max(), *_FLOOR_SIDES) / size.max()
    scale = min(scale, _LONGEST_SIDE / (size * layout).max())
    cell = size * scale + 2 * _BORDER
    sheet = _Sheet(max(int(cell[0] * layout[0]), 110 * len(_KEY)), int(cell[1] * layout[1]))
    for number, floor in enumerate(floors):
        _draw_floor(sheet, floor, bounds, scale, cell * (number % columns, number // columns) + _BORDER)
    sheet.texts += [
        (word, 80 + 100 * n, sheet.height - 16, colour, 13) for n, (word, colour) in enumerate(_KEY.items())
    ]
    return _as_png(sheet) if suffix == ".png" else _as_svg(sheet)


def _draw_floor(sheet: _Sheet, floor: MapFloor, bounds: Rectangle, scale: float, corner: Floats) -> None:
    (left, bottom), (right, top) = bounds

    def pixels(points: ArrayLike) -> Floats:
        return corner + (np.reshape(points, (-1, 2)) - (left, top)) * (scale, -scale)  # type: ignore[no-any-return]

    def stroke(segments: ArrayLike, colour: str, width: int) -> None:
        sheet.lines.append((pixels(segments).reshape(-1, 4), colour, width))

    def write(text: str, point: ArrayLike, offset: tuple[int, int], colour: str, size: int = 11) -> None:
        x, y = pixels(point)[0] + offset
        sheet.texts.append((printable(text), x, y, colour, size))

    step = next(
        base * 10**power for power in range(9) for base in (1, 2, 5) if base * 10**power * scale >= _GRID_SPACING
    )
    for x in range(math.ceil(left / step) * step, math.floor(right) + 1, step):
        stroke([x, bottom, x, top], _GRID, 1)
        write(str(x), (x, bottom), (0, 12), _SCALE)
    for y in range(math.ceil(bottom / step) * step, math.floor(top) + 1, step):
        stroke([left, y, right, y], _GRID, 1)
        write(str(y), (left, y), (-24, 0), _SCALE)
    write(f"{floor.name}, z = {floor.z:g} m", ((left + right) / 2, top), (0, -24), _WALL, 17)
    stroke(floor.edges, _EDGE, 2)
    stroke(floor.walls, _WALL, 1)
    stroke(list(floor.doors.values()), _DOOR, 4)
    for name, ends in floor.doors.items():
        east, north = np.abs(np.subtract(*ends))
        write(name, np.mean(ends, axis=0), (0, 10) if east > north else (6 + 3 * len(name), 0), _DOOR, 9)
    for name, corners in floor.lifts.items():
        stroke(np.hstack([corners, np.roll(corners, -1, axis=0)]), _LIFT, 2)
        write(name, corners.mean(axis=0), (0, 0), _LIFT)
    stroke(floor.lift_doors, _LIFT, 5)
    for label, (east, north) in floor.labels.items():
        stroke([east - 3 / scale, north, east + 3 / scale, north], _PLACE, 6)
        for row, name in enumerate(reversed(label.split(", "))):
            write(name, (east, north), (0, -11 - 12 * row), _PLACE)


def _as_png(sheet: _Sheet) -> bytes:
    image = Image.new("RGB", (sheet.width * _FINER, sheet.height * _FINER), "white")
    pen = ImageDraw.Draw(image)
    for segments, colour, width in sheet.lines:
        for segment in (segments * _FINER).tolist():
            pen.line(segment, colour, width * _FINER)
    fonts = {size: ImageFont.load_default(size * _FINER) for size in {text[-1] for text in sheet.texts}}
    for text, x, y, colour, size in sheet.texts:
        # Pillow's own font has no accents.
        letters = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
        pen.text((x * _FINER, y * _FINER), letters, colour, fonts[size], "mm")
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", "hil map")  # By this text, a later command knows that it may replace the file.
    content = io.BytesIO()
    image.reduce(_FINER).save(content, "PNG", pnginfo=info)
    return content.getvalue()


def _as_svg(sheet: _Sheet) -> bytes:
    parts = [
        "<!-- Drawn by hil map. -->",
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {sheet.width} {sheet.height}"'
        ' font-family="sans-serif" text-anchor="middle" dominant-baseline="middle">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for segments, colour, width in sheet.lines:
        path = "".join(f"M{x1:.2f} {y1:.2f}L{x2:.2f} {y2:.2f}" for x1, y1, x2, y2 in segments)
        parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>')
    for text, x, y, colour, size in sheet.texts:
        parts.append(f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}" font-size="{size}">{html.escape(text)}</text>')
    return "\n".join([*parts, "</svg>\n"]).encode()

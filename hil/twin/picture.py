"""Draws a comparison as a PNG: both paths on the map, the distance between the robots, and their clearances."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from hil.analysis.report.charts import Axis
from hil.analysis.trip import distances
from hil.core.arrays import Floats
from hil.core.geometry.segments import BOTTOM, TOP
from hil.twin.compare import Comparison

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels

_SIZE = (1200, 680)
_MAP: Box = (60, 130, 640, 630)
_DISTANCE: Box = (720, 130, 1170, 340)
_CLEARANCE: Box = (720, 420, 1170, 630)
_FINER = 2  # Pillow does not smooth lines, so the picture is drawn larger and then reduced.
_MAP_MARGIN = 0.8  # metres
_ROBOT, _TWIN, _INK, _GRID, _LIMIT = "#0b62b5", "#e07000", "#222222", "#e4e4e4", "#c01818"


def draw(comparison: Comparison) -> bytes:
    image = Image.new("RGB", (_SIZE[0] * _FINER, _SIZE[1] * _FINER), "white")
    _draw_heading(image, comparison)
    _draw_map(image, comparison)
    span = [0.0, min(comparison.robot.end, comparison.twin.end)]
    time = Axis.around("time (s)", span, is_tight=True)
    apart = np.column_stack(distances(comparison.robot, comparison.twin))
    tolerance = comparison.differences.path.tolerance or 0.0
    plot = _Plot(image, _DISTANCE, time, Axis.around("distance between them (m)", [0, 1.05 * tolerance, *apart[:, 1]]))
    plot.draw([(np.column_stack([span, [tolerance, tolerance]]), _LIMIT, 1), (apart, _INK, 2)])
    robot, twin = comparison.robot.clearances, comparison.twin.clearances
    plot = _Plot(image, _CLEARANCE, time, Axis.around("clearance (m)", [0, *robot[:, 1], *twin[:, 1]]))
    plot.draw([(robot, _ROBOT, 3), (twin, _TWIN, 2)])
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", "hil compare")  # By this text, a later comparison knows that it may replace the file.
    content = io.BytesIO()
    image.reduce(_FINER).save(content, "PNG", pnginfo=info)
    return content.getvalue()


def _draw_heading(image: Image.Image, comparison: Comparison) -> None:
    _write(image, (60, 22), f"{comparison.scenario.name}: {comparison.agent}", "lm", size=18)
    for row, (name, difference) in enumerate(comparison.differences.by_name().items()):
        colour = _INK if difference.passed else _LIMIT
        _write(image, (60, 48 + 18 * row), f"{name}: {difference.detail}", "lm", colour)
    _write(image, (1170, 48), "robot, on the bench", "rm", _ROBOT, 15)
    _write(image, (1170, 70), "twin, in software", "rm", _TWIN, 15)


def _draw_map(image: Image.Image, comparison: Comparison) -> None:
    """Both axes have one scale. A cross marks where each robot was when they were furthest apart."""
    robot, twin = comparison.robot.path, comparison.twin.path
    points = np.vstack([robot, twin])[:, 1:]
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    pixels = np.subtract(_MAP[2:], _MAP[:2])
    half = pixels * ((np.ptp(points, axis=0) / 2 + _MAP_MARGIN) / pixels).max()
    x, y = (Axis.around(f"{name} (m)", [m - h, m + h], True) for name, m, h in zip("xy", middle, half, strict=True))
    scenario = comparison.scenario
    entry = scenario.entry_of_name(comparison.agent)
    z = entry.starts[0, 2]
    walls = scenario.world.walls
    walls = walls[(walls[:, BOTTOM] < z + entry.height) & (walls[:, TOP] > z)]
    lines = [(wall[:4].reshape(2, 2), _INK, 3) for wall in walls]
    lines += [(robot[:, 1:], _ROBOT, 3), (twin[:, 1:], _TWIN, 2)]
    for path, colour in ((robot, _ROBOT), (twin, _TWIN)):
        at = np.array([np.interp(comparison.differences.path.t, path[:, 0], path[:, column]) for column in (1, 2)])
        for arm in np.array([[1, 1], [1, -1]]) * half[0] / 50:
            lines.append((np.array([at - arm, at + arm]), colour, 2))
    _Plot(image, _MAP, x, y).draw(lines)


@dataclass(frozen=True)
class _Plot:
    image: Image.Image
    box: Box
    x: Axis
    y: Axis

    def draw(self, lines: Sequence[tuple[Floats, str, int]]) -> None:
        """Each line has points [n, 2], a colour and a width. They go on an image of their own, which clips them."""
        left, top, right, bottom = self.box
        width = (right - left) * _FINER
        height = (bottom - top) * _FINER
        area = Image.new("RGB", (width, height), "white")
        pen = ImageDraw.Draw(area)
        for percent, text in self.x.ticks:
            pen.line([(width * percent / 100, 0), (width * percent / 100, height)], _GRID, _FINER)
            _write(self.image, (left + (right - left) * percent / 100, bottom + 12), text, "mm")
        for percent, text in self.y.ticks:
            pen.line([(0, height * (1 - percent / 100)), (width, height * (1 - percent / 100))], _GRID, _FINER)
            _write(self.image, (left - 6, bottom - (bottom - top) * percent / 100), text, "rm")
        for points, colour, thickness in lines:
            across = self.x.position(points[:, 0]) / 100 * width
            down = (1 - self.y.position(points[:, 1]) / 100) * height
            pen.line(np.column_stack([across, down]).ravel().tolist(), colour, thickness * _FINER, "curve")
        pen.rectangle((0, 0, width - 1, height - 1), outline="#888888", width=_FINER)
        self.image.paste(area, (left * _FINER, top * _FINER))
        _write(self.image, (right, bottom + 30), self.x.label, "rm")
        _write(self.image, (left, top - 14), self.y.label, "lm")


def _write(
    image: Image.Image, at: tuple[float, float], text: str, anchor: str, colour: str = _INK, size: int = 13
) -> None:
    """Pillow's own font has no minus sign."""
    font = ImageFont.load_default(size * _FINER)
    ImageDraw.Draw(image).text((at[0] * _FINER, at[1] * _FINER), text.replace("−", "-"), colour, font, anchor)

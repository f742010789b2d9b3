"""Remakes the README's picture: runs `hil demo` on a pseudo-terminal, and paints what the screen holds.

It needs the DejaVu fonts (Debian: fonts-dejavu-core).
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import HIL, ROOT
from tests.terminal import Terminal

SIZE, MOMENT = (132, 38), 6.0  # columns and rows; seconds into the run
CELL, MARGIN, FONT_SIZE = (12, 24), 16, 20
PAPER, INK = "#14171c", "#d9dde4"
PALETTE = {"red": "#f2727b", "green": "#8fd17f", "brown": "#ecc36b", "blue": "#62a7f5", "magenta": "#e08cf0"}
PALETTE |= {"cyan": "#5ccfdb", "default": INK}
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def paint(screen, path):
    width, height = CELL
    fonts = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold")]
    image = Image.new("RGB", (screen.columns * width + 2 * MARGIN, screen.lines * height + 2 * MARGIN), PAPER)
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * width, MARGIN + row * height
            colour = "#7c8491" if cell.italics else PALETTE[cell.fg]  # The terminal keeps faint text as italics.
            if cell.reverse:
                draw.rectangle((x, y, x + width - 1, y + height - 1), colour)
                colour = PAPER
            if not "\u2800" <= cell.data <= "\u28ff":
                draw.text((x, y), cell.data, colour, fonts[cell.bold])
                continue
            for bit, (across, down) in enumerate(BRAILLE_DOTS):  # The font has no braille.
                if ord(cell.data) >> bit & 1:
                    left, top = x + 1 + across * width // 2, y + 1 + down * height // 4
                    draw.ellipse((left, top, left + 3, top + 3), colour)
    image.quantize(128).save(path, optimize=True)


def main():
    terminal = Terminal(*SIZE)

    def is_time():
        clock = re.search(r"RUNNING.* ([\d.]+) / ", terminal.screen.display[0])
        return clock and float(clock[1]) >= MOMENT

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), terminal.running(*HIL, "demo") as demo:
        terminal.wait_until(is_time)
        paint(terminal.screen, ROOT / "docs" / "dashboard.png")
        terminal.type("x")
        terminal.wait_until(lambda: demo.poll() is not None)


if __name__ == "__main__":
    main()

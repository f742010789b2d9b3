"""A dashboard on Textual's headless screen, with a person at its keys."""

import asyncio
import re
import time


class Screen:
    def __init__(self, pilot):
        self.pilot, self.press = pilot, pilot.press

    @property
    def lines(self):
        return [strip.text for strip in self.pilot.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def map(self):
        region = self.pilot.app.query_one("#map").region
        return "\n".join(line[region.x : region.right] for line in self.lines[region.y : region.bottom])

    def find(self, text):
        """Its first column and row."""
        return next((line.index(text), row) for row, line in enumerate(self.lines) if text in line)

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still waiting, with this on the screen:\n{self.text}"
            await asyncio.sleep(0.05)
        return value

    async def shows(self, pattern):
        return await self.until(lambda: re.search(pattern, self.text))


def watch(dashboard, size=(80, 24)):
    """Decorates a coroutine that takes a `Screen`, and runs it there and then."""

    async def session(script):
        async with dashboard.run_test(size=size) as pilot:
            screen = Screen(pilot)
            await screen.shows("Map")
            await script(screen)

    return lambda script: asyncio.run(session(script))

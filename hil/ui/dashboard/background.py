"""Runs blocking calls without blocking the screen."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable
from typing import TypeVar

Answer = TypeVar("Answer")


async def in_background(work: Callable[[], Answer]) -> Answer:
    """Run `work` on a new thread. In a thread pool, a stop command or the exit could wait behind other calls."""
    answer = concurrent.futures.Future[Answer]()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(answer)

"""A way to a broker on which every byte takes a fixed time, in each direction."""

import asyncio
import contextlib
import threading
import time


class SlowLink:
    def __init__(self, broker, delay):
        """`delay` can be changed while it runs."""
        self.delay = delay
        self._port = broker.port
        self._is_open = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()))

    def __enter__(self):
        self._thread.start()
        assert self._is_open.wait(10)
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _serve(self):
        self._loop = asyncio.get_running_loop()
        self._closing = asyncio.Event()
        server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._is_open.set()
        await self._closing.wait()
        server.close()

    async def _connect(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        on_the_way = asyncio.Queue()

        async def deliver():
            while (item := await on_the_way.get())[1]:
                await asyncio.sleep(item[0] - time.monotonic())
                writer.write(item[1])

        with contextlib.closing(writer):
            delivering = asyncio.create_task(deliver())
            with contextlib.suppress(ConnectionError):
                while data := await reader.read(65536):
                    on_the_way.put_nowait((time.monotonic() + self.delay, data))
            on_the_way.put_nowait((0, b""))
            await delivering

"""Starts the bench's `programs`, reads their output, and ends them."""

import asyncio
import codecs
import contextlib
import json
import os
import re
import sys
import tempfile
import tty
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path
from urllib.parse import quote

from hil.center import program_process
from hil.config.bench import Bench
from hil.host.child_process import ChildProcess
from hil.wire.broker import BROKER_VARIABLE, CA_VARIABLE, Broker

_LAST_LINES = 8
_LONGEST_SHOWN_LINE = 200  # characters
_LONGEST_LINE = 10_000
_MOST_RECORDED = 50_000_000  # characters, of one program
_READ_SIZE = 4096
_MOST_READS_AT_END = 100
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Python's underlines, and the frames of libraries, which Node.js prints after the error and would push it out of view.
_CLUTTER = re.compile(r"[ ^~]*|\s+at .*(node_modules/|node:).*")

# With any of these, ROS could reach beyond loopback.
_ROS_NETWORK_VARIABLES = (
    "CYCLONEDDS_URI",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)

Environment = dict[str, str | None]
OnOutput = Callable[[str, list[str]], None]
"""Takes a program's name, and some of its lines."""


class Program:
    """Its output is a pseudo-terminal, because most languages would hold it back on a pipe, and lose it in a hang."""

    def __init__(self, name: str, on_output: OnOutput, secrets: Iterable[str]) -> None:
        self.name = name
        self._on_output = on_output
        self._secrets = list(secrets)
        self._last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._unfinished_line = ""
        self._recorded = 0
        self._reader, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        os.set_blocking(self._reader, False)

    @contextlib.asynccontextmanager
    async def running(
        self, command: list[str], folder: Path, environment: Environment, on_exit: Callable[[str, bool], None]
    ) -> AsyncIterator[None]:
        """`on_exit` is told how the program has ended by itself, and whether it was with status 0."""
        loop = asyncio.get_running_loop()

        def report_exit() -> None:
            loop.remove_reader(child.connection)
            try:
                ending = child.connection.recv()
            except (EOFError, ConnectionError):
                ending = "was killed"
            on_exit(ending, ending == "exited with status 0")

        with contextlib.closing(ChildProcess(program_process.__name__, environment=environment)) as child:
            with contextlib.suppress(ConnectionError):
                child.connection.send((command, folder, os.ttyname(self._terminal)))
            loop.add_reader(child.connection, report_exit)
            loop.add_reader(self._reader, self._read)
            try:
                yield
            finally:
                loop.remove_reader(child.connection)
                child.ask_to_exit()
                await asyncio.wrap_future(child.exited)
                loop.remove_reader(self._reader)
                self._read_the_rest()
                os.close(self._reader)
                os.close(self._terminal)

    def last_output(self) -> str:
        """The end of a sentence that begins with the program."""
        self._read_the_rest()
        lines = " | ".join(line.strip()[:_LONGEST_SHOWN_LINE] for line in self._last_lines)
        return f"last printed: {lines}" if lines else "printed nothing"

    def _read(self) -> bool:
        try:
            data = os.read(self._reader, _READ_SIZE)
        except BlockingIOError:
            return False
        *lines, self._unfinished_line = (self._unfinished_line + self._decoder.decode(data)).split("\n")
        if len(self._unfinished_line) > _LONGEST_LINE:
            lines.append(self._unfinished_line)
            self._unfinished_line = ""
        self._add_lines(lines)
        return True

    def _read_the_rest(self) -> None:
        for _ in range(_MOST_READS_AT_END):
            if not self._read():
                break
        self._add_lines([self._unfinished_line])
        self._unfinished_line = ""

    def _add_lines(self, lines: list[str]) -> None:
        lines = [_masked(_COLOURS.sub("", line), self._secrets).rstrip() for line in lines if line.strip()]
        self._last_lines.extend(line for line in lines if not _CLUTTER.fullmatch(line))
        if lines and self._recorded <= _MOST_RECORDED:
            self._recorded += sum(map(len, lines))
            if self._recorded > _MOST_RECORDED:
                lines.append(f"(the output after {_MOST_RECORDED:,} characters is not recorded)")
            self._on_output(self.name, lines)


class Programs:
    def __init__(self, bench: Bench, seed: int, on_output: OnOutput, on_exit: Callable[[str, bool], None]) -> None:
        """`on_exit` gets a sentence on a program that has ended by itself, and whether it was with status 0."""
        self._bench = bench
        self._seed = seed
        self._on_output = on_output
        self._on_exit = on_exit
        self._running: list[Program] = []
        self._secrets: list[str] = []

    @contextlib.asynccontextmanager
    async def running(self, broker: Broker) -> AsyncIterator[None]:
        """At the end, all are ended at the same time."""
        self._secrets = _spellings_of_password(broker)
        stacks = {name: contextlib.AsyncExitStack() for name in self._bench.file.programs}
        try:
            for name, stack in stacks.items():
                await self._start(name, broker, stack)
            yield
        finally:
            self._running.clear()
            await asyncio.gather(*(stack.aclose() for stack in stacks.values()))

    def explain(self, failure: str) -> str:
        """Add the programs' last lines. A broker does not say who has published, so each program is named."""
        outputs = (f". The program '{program.name}' {program.last_output()}" for program in self._running)
        return _masked(failure, self._secrets) + "".join(outputs)

    async def _start(self, name: str, broker: Broker, stack: contextlib.AsyncExitStack) -> None:
        assert self._bench.document is not None
        first, *arguments = self._bench.file.programs[name].command
        address = {"HIL_BROKER_HOST": broker.host, "HIL_BROKER_PORT": str(broker.port)}
        arguments = [_with_address(word, address) for word in arguments]
        command = [sys.executable if first == "python" else first, *arguments]
        environment: Environment = {BROKER_VARIABLE: broker.url_with_login(), "HIL_SEED": str(self._seed)}
        environment |= address | _ros_environment(self._bench)
        if broker.ca_text is not None:
            authority = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hil-")), "ca.crt")
            authority.write_text(broker.ca_text)
            environment[CA_VARIABLE] = str(authority)
        elif broker.ca_file is not None:
            environment[CA_VARIABLE] = broker.ca_file
        program = Program(name, self._on_output, self._secrets)

        def on_exit(ending: str, is_success: bool) -> None:
            output = "" if ending.startswith("could not") else f". It {program.last_output()}"
            self._on_exit(f"the program '{name}' {ending}{output}", is_success)

        await stack.enter_async_context(program.running(command, self._bench.document.folder, environment, on_exit))
        self._running.append(program)


def _with_address(word: str, address: dict[str, str]) -> str:
    """For a program that takes its broker as arguments. Anybody can list a command, so the login is not offered."""
    return re.sub(r"\$(\w+)", lambda match: address.get(match[1], match[0]), word)


def _ros_environment(bench: Bench) -> Environment:
    """The programs join the domain of the bench's controllers or, without one, that of its first ROS device."""
    devices = sorted((device for _, device in bench.ros_devices), key=lambda device: not device.is_controller())
    if not devices:
        return {}
    environment: Environment = {"ROS_DOMAIN_ID": str(devices[0].domain)}
    if devices[0].localhost:
        environment |= dict.fromkeys(_ROS_NETWORK_VARIABLES)
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        environment["ROS_LOCALHOST_ONLY"] = "1"  # Humble knows only this one.
    return environment


def _spellings_of_password(broker: Broker) -> list[str]:
    """As it stands in a URL, in JSON and in Python's own output."""
    if not (broker.username and (password := broker.password())):
        return []
    quoted = [
        json.dumps(password),
        json.dumps(password, ensure_ascii=False),
        repr(password),
        repr(password.encode())[1:],
    ]
    return [quote(password, safe=""), *(text[1:-1] for text in quoted), password]


def _masked(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text

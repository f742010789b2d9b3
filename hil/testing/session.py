"""The state of the bench that the processes of one pytest session share, in a temporary folder.

Under xdist, the controller passes the folder to each worker. Only the process whose turn it is on the bench reads or
writes the poses.
"""

import contextlib
import json
import os
import tempfile
import termios
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pytest

from hil.core.errors import InputError

Pose = tuple[float, float, float]
"""x, y and heading, in the world."""

_STDIN = 0


@dataclass(frozen=True)
class BenchSession:
    folder: str
    terminal: str | None
    """The path of the terminal on which the user can be asked. An xdist worker's own input is not a terminal."""

    @classmethod
    @contextlib.contextmanager
    def begin(cls, config: pytest.Config) -> Iterator[Self]:
        with tempfile.TemporaryDirectory(prefix="hil-session-") as folder:
            yield cls(folder, _find_terminal(config))

    @property
    def id(self) -> str:
        return Path(self.folder).name

    def poses(self) -> dict[str, Pose | None]:
        """The last pose of each odometry-only robot that has been in a run, or None if its pose is unknown."""
        file = Path(self.folder, "poses.json")
        stored = json.loads(file.read_text()) if file.exists() else {}
        return {agent: None if pose is None else (pose[0], pose[1], pose[2]) for agent, pose in stored.items()}

    def store_poses(self, poses: Mapping[str, Pose | None]) -> None:
        self._write("poses.json", json.dumps(poses))

    def mark_bench_lost(self, reason: str) -> None:
        self._write("lost", reason)

    def require_bench(self) -> None:
        if (file := Path(self.folder, "lost")).exists():
            raise InputError(f"this session no longer has its bench: {file.read_text()}. Start pytest again.")

    def confirm(self, question: str) -> bool:
        """Ask on the terminal, which must exist. True if the user answers yes."""
        assert self.terminal is not None
        try:
            with os.fdopen(os.open(self.terminal, os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0) as terminal:
                while True:
                    termios.tcflush(terminal, termios.TCIFLUSH)  # Discard what was typed before the question.
                    terminal.write(f"\n{question} [y/n] ".encode())
                    answer = terminal.readline().lower()
                    if not answer or answer.strip() in (b"y", b"yes", b"n", b"no"):
                        return answer.strip().startswith(b"y")
        except (OSError, termios.error):
            return False

    def _write(self, name: str, text: str) -> None:
        """Write atomically, because a worker can die at any moment."""
        draft = Path(self.folder, f"{name}.draft")
        draft.write_text(text)
        draft.replace(draft.with_name(name))


def _find_terminal(config: pytest.Config) -> str | None:
    """While pytest is being configured, it still captures standard input, so this suspends the capture."""
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture is not None:
        capture.suspend_global_capture(in_=True)
    try:
        return os.ttyname(_STDIN)
    except OSError:
        return None
    finally:
        if capture is not None:
            capture.resume_global_capture()
            capture.suspend_global_capture()

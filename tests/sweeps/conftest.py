import shutil
import sys

import pytest

from tests.support import PROGRAMS, room


@pytest.fixture
def game(write, tmp_path, monkeypatch):
    """A scenario of two steps that passes with a score of 1 or more. Its mind imports a package that has data."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(PROGRAMS / "dice.py", tmp_path)
    (tmp_path / "pips").mkdir()
    write("pips/weight.txt", "1")
    write(
        "pips/__init__.py",
        """
        from pathlib import Path

        def score(gain, luck):
            return gain + luck * int(Path(__file__).with_name("weight.txt").read_text())
        """,
    )
    params = {"log": str(tmp_path / "log"), "gate": str(tmp_path / "gate")}
    player = {"id": "player", "kind": "agent", "at": [1, 1], "mind": "dice:Dice", "params": params}
    checks = [{"measure": {"name": "=enough", "of": "score", "at_least": 1}}, {"python": {"class": "dice:Dawdler"}}]
    yield write("game.yaml", room(player, duration="100ms", checks=checks))
    for module in ("dice", "pips"):
        sys.modules.pop(module, None)

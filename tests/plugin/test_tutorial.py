"""The tutorial's own commands print what it shows. In its output, `...` stands for any text."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.record.support import command
from tests.support import ROOT
from tests.test_docs import blocks


def test_the_tutorial(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    transcript = "".join(blocks(ROOT / "docs" / "tutorial.md", "console"))
    for step in transcript.split("$ ")[1:]:
        typed, *shown = step.splitlines()
        if typed.startswith("cd "):
            monkeypatch.chdir(typed.removeprefix("cd "))
            continue
        process = subprocess.run(typed, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert process.returncode == ("1 failed" in step or "2 errors" in step), process.stdout
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", process.stdout, re.MULTILINE), f"{line}\n{process.stdout}"
    [report] = Path().rglob("*.html")
    assert "clearance:courier" in report.read_text()


def test_init_overwrites_nothing(write, tmp_path):
    mine = write("courier.py", "mine")
    process = command("init")
    assert (process.returncode, mine.read_text(), list(tmp_path.iterdir())) == (2, "mine", [mine])
    assert "would overwrite courier.py" in process.stderr
    assert "cannot write to courier.py/below: Not a directory" in command("init", "courier.py/below").stderr

"""What the pytest plugin adds to the run of an unrelated project with one empty test. Takes the number of rounds."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 20


def seconds(folder: str, *options: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as project:
        Path(project, "test_nothing.py").write_text("def test_nothing(): pass\n")
        rounds = [(seconds(project), seconds(project, "-p", "no:hil")) for _ in range(ROUNDS)]
    loaded, blocked = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{loaded:.0f} ms with the plugin, {blocked:.0f} ms without it (medians of {ROUNDS})")

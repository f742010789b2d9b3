"""Installs hil as users do, outside the checkout, and runs the demo and the starter's tests in each installation.

python tools/check_install.py PYTHON...    such as python3.11 python3.13

The git URL installs what is committed. With the right to mount, the installations without extras are read-only.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
READ_ONLY = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"']


def check(python: str, source: str, extras: str, folder: Path) -> None:
    environment, work = folder / "venv", folder / "work"
    subprocess.check_call([python, "-m", "venv", environment])
    subprocess.check_call([environment / "bin" / "pip", "install", "--quiet", f"hil{extras} @ {source}"])
    work.mkdir()
    prefix = [*READ_ONLY, environment] if os.geteuid() == 0 and not extras else []
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    variables["XDG_CACHE_HOME"] = str(folder / "cache")
    for program, *arguments in (["hil", "demo"], ["hil", "init"], ["pytest", "-q"]):
        command = [*prefix, environment / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=work, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    print(f"passed: {python}, hil{extras} from {source.partition(':')[0]}{', read-only' * bool(prefix)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as built:
        subprocess.check_call([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", built, ROOT])
        sources = [next(Path(built).glob("*.whl")).as_uri(), f"git+file://localhost{ROOT}"]
        # Each Python meets both sources, and each source is tried with and without the extras.
        for (row, python), (column, source) in itertools.product(enumerate(sys.argv[1:]), enumerate(sources)):
            with tempfile.TemporaryDirectory() as folder:
                check(python, source, "[view,cluster,ros2]" if (row + column) % 2 else "", Path(folder))

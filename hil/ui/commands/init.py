import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from hil.core.errors import InputError
from hil.core.text import printable
from hil.shipped import shipped

_FILES = {
    "test_crossing.yaml": "a scenario, which is also a test",
    "courier.py": "the robot's mind",
    "test_courier.py": "tests that steer a run",
    "lab.bench.yaml": "the wiring, for when the robot is real",
}
_NEXT = {
    "pytest": "in software alone",
    "pytest --hil-bench lab.bench.yaml --hil-fake": "in real time, against a fake robot",
}


def init(folder: Annotated[Path, Argument(help="The folder. It is created if necessary.")] = Path()) -> None:
    """Write a starter project: a scenario, a mind, tests and a bench. Nothing is overwritten."""
    if existing := [str(folder / name) for name in _FILES if os.path.lexists(folder / name)]:
        raise InputError(f"that would overwrite {', '.join(existing)}, so nothing was written. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            with (folder / name).open("xb") as file:
                file.write((shipped("scenarios") / "starter" / name).read_bytes())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Name another folder.") from None
    for name, purpose in _FILES.items():
        print(f"wrote {name:<20}{purpose}")
    print("\nNext:")
    if folder.resolve() != Path.cwd():
        print(printable(f"  cd {shlex.quote(str(folder))}"))
    for command, purpose in _NEXT.items():
        print(f"  {command:<46} # {purpose}")

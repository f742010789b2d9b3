"""Makes the files in tests/compatibility/VERSION with the present code, for the version in pyproject.toml.

The scenarios, benches and modules in that folder are written by hand, and all its other files are replaced. For a new
release, first copy those from the previous one, and add what is new. One run is paced, so keep the machine quiet.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from mcap.reader import make_reader
from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from hil.record.class_names import CLASS_PATHS  # noqa: E402
from tests.compatibility.surface import surface  # noqa: E402

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
RELEASE = ROOT / "tests" / "compatibility" / VERSION
WRITTEN_BY_HAND = (".yaml", ".py")


def hil(command: str, status: int = 0) -> str:
    print(f"hil {command}", flush=True)
    done = subprocess.run([sys.executable, "-m", "hil", *shlex.split(command)], capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{done.stdout}{done.stderr}The exit status is {done.returncode}, and should be {status}.")
    return done.stdout


def make_files() -> None:
    hil("map site.building.yaml --save map.json")
    hil("run scenario.yaml --duration 22s --record lockstep.mcap")  # The first checkpoint is at 20 s.
    hil("run scenario.yaml --bench bench.yaml --fake --clock lockstep --record fakes.mcap")
    hil("clip fakes.mcap --from 1s --to 2.5s --output clip.mcap --anonymous")
    hil("run scenario.yaml --bench program.bench.yaml --record program.mcap")
    hil("run scenario.yaml --set checks.0.clearance.at_least=1 --record failed.mcap", status=1)
    hil("run building.yaml --record building.mcap")
    # The paced run follows the others, because it would record its devices while kernels are being compiled.
    hil("run scenario.yaml --bench bench.yaml --fake --record run.mcap")
    hil("resume run.mcap --at 2s --record resumed.mcap")
    hil("sweep scenario.yaml --seeds 2 --vary agents.rover.max_speed=0.3,0.4 --jobs 1 --csv sweep.csv")
    fit_the_rover()
    for recording in sorted(Path().glob("*.mcap")):
        prefix = "" if recording.stem == "run" else f"{recording.stem}."
        hil(f"export {recording} --csv {prefix}poses.csv --events {prefix}events.csv")
    Path("surface.txt").write_text("\n".join(surface()) + "\n")
    Path("classes.txt").write_text("\n".join(sorted(CLASS_PATHS)) + "\n")


def fit_the_rover() -> None:
    """The calibration drive's recording is too large to keep."""
    rover, *_ = YAML(typ="safe").load(Path("scenario.yaml"))["agents"]
    dynamics = shlex.quote(f"agents.rover.dynamics={json.dumps(rover['dynamics'])}")
    drive = shlex.quote(str(ROOT / "scenarios" / "calibration"))
    hil(f"run {drive}.yaml --bench {drive}.bench.yaml --fake --clock lockstep --set {dynamics} --record drive.mcap")
    Path("fit.json").write_text(hil("fit drive.mcap --json"))
    Path("drive.mcap").unlink()


def use_this_checkout(folder: Path) -> None:
    """An editable installation reports the version that it was installed with, and recordings would name that."""
    metadata = folder / f"hil-{VERSION}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: hil\nVersion: {VERSION}\n")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(ROOT)])


def refuse_paths(file: Path, folders: list[Path]) -> None:
    content = file.read_bytes()
    if file.suffix == ".mcap":
        with file.open("rb") as stream:
            content = b"".join(message.data for _, _, message in make_reader(stream).iter_messages())
    for folder in folders:
        if bytes(folder) + b"/" in content:
            sys.exit(f"{file.name} holds a path of this machine: {folder}")


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        use_this_checkout(Path(temporary))
        work = Path(temporary, VERSION)
        work.mkdir()
        for file in RELEASE.iterdir():
            if file.suffix in WRITTEN_BY_HAND:
                shutil.copy(file, work)
        os.chdir(work)
        make_files()
        files = [file for file in work.iterdir() if file.is_file()]
        for file in files:
            refuse_paths(file, [Path(tempfile.gettempdir()), Path.home(), Path(sys.prefix), ROOT])
        shutil.rmtree(RELEASE)
        RELEASE.mkdir()
        for file in files:
            shutil.copy(file, RELEASE)


if __name__ == "__main__":
    main()

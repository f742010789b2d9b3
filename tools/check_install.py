"""Installs the last commit as users do, outside the checkout, and uses each installation.

python tools/check_install.py PYTHON... [--source wheel|git]... [--extra none|view|cluster|ros2|plans]...

By default each Python, such as python3.11, gets both sources with every extra in turn. Each installation runs the demo
and the starter's tests, and uses its extra. One without extras must name the extra that a command needs, and is
read-only if this user may mount. The demo is paced, so keep the machine quiet.
"""

import argparse
import itertools
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import ezdxf

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.plans.ifc_models import Building, rectangle, shell  # noqa: E402

READ_ONLY = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"']
TIMEOUT = 600
STARTER = "test_crossing.yaml"

SWEEP_ON_A_CLUSTER = f"""
import distributed, hil
options = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", scheduler_kwargs=dict(dashboard=False))
with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
    assert hil.sweep("{STARTER}", seeds=1, cluster=cluster.scheduler_address).verdict == "pass"
"""


class Failure(Exception):
    pass


class Installation:
    """Runs the programs of a virtual environment, in an empty project."""

    def __init__(self, environment: Path, project: Path, cache: Path, is_read_only: bool) -> None:
        self.project = project
        self._programs = environment / "bin"
        self._prefix = [*READ_ONLY, str(environment)] if is_read_only else []
        self._variables = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "NUMBA"))}
        self._variables["PYTHONPYCACHEPREFIX"] = str(cache / "bytecode")
        self._variables["XDG_CACHE_HOME"] = str(cache)
        if not is_read_only:  # A read-only installation must find this folder by itself.
            self._variables["NUMBA_CACHE_DIR"] = str(cache / "numba")

    def start(self, command: str) -> subprocess.Popen[str]:
        program, *arguments = shlex.split(command)
        return subprocess.Popen(
            [*self._prefix, self._programs / program, *arguments],
            cwd=self.project,
            env=self._variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, command: str, status: int = 0, prints: str = "") -> None:
        process = self.start(command)
        try:
            output, _ = process.communicate(timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            raise Failure(f"`{command}` did not end within {TIMEOUT} s.") from None
        if process.returncode != status or prints not in output:
            raise Failure(f"`{command}` ended with the status {process.returncode}:\n{output}")


def write_plans(folder: Path) -> None:
    building = Building()
    shell(building, 0)
    building.save(folder / "plan.ifc")
    drawing = ezdxf.new(units=ezdxf.units.M)
    drawing.layers.add("WALLS")
    drawing.modelspace().add_lwpolyline(rectangle(0, 0, 12, 8), close=True, dxfattribs={"layer": "WALLS"})
    drawing.saveas(folder / "plan.dxf")


def use_none(installation: Installation) -> None:
    write_plans(installation.project)
    commands = {
        "view": "hil view starter.mcap --listen 127.0.0.1:0",
        "cluster": f"hil sweep {STARTER} --cluster tcp://127.0.0.1:0",
        "ros2": "hil export starter.mcap --rosbag bag",
        "plans": "hil map plan.ifc",
    }
    for extra, command in commands.items():
        installation.run(command, status=2, prints=f"[{extra}]")


def use_view(installation: Installation) -> None:
    with installation.start("hil view starter.mcap --listen 127.0.0.1:0") as viewer:
        try:
            output = ""
            while not (address := re.search(r"Open (http://127\.0\.0\.1:\S+)", output)):
                if not (line := viewer.stdout.readline()):
                    raise Failure(f"The viewer ended without an address:\n{output}")
                output += line
            without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with without_proxy.open(address[1], timeout=TIMEOUT) as page:
                if b"<html" not in page.read():
                    raise Failure("The viewer serves no page.")
        finally:
            viewer.send_signal(signal.SIGTERM)


def use_cluster(installation: Installation) -> None:
    installation.run("dask scheduler --help")
    installation.run(f"python -c {shlex.quote(SWEEP_ON_A_CLUSTER)}")


def use_ros2(installation: Installation) -> None:
    """Only a paced run uses DDS. Its fake is on a private domain, on loopback."""
    installation.run("hil export starter.mcap --rosbag bag")
    (installation.project / "ros2.bench.yaml").write_text("devices: {courier: {driver: ros2}}\n")
    installation.run(f"hil run {STARTER} --bench ros2.bench.yaml --fake --duration 2s --set checks=[]")


def use_plans(installation: Installation) -> None:
    write_plans(installation.project)
    installation.run("hil map plan.ifc --output ifc.png")
    installation.run("hil map plan.dxf --output dxf.png")


USES: dict[str, Callable[[Installation], None]] = {
    "none": use_none,
    "view": use_view,
    "cluster": use_cluster,
    "ros2": use_ros2,
    "plans": use_plans,
}


def check(uv: Path, python: str, url: str, extra: str, folder: Path) -> None:
    """All installations of one Python have the same path and the same code, so they can share compiled kernels."""
    environment = folder / "venv"
    requirement = f"hil @ {url}" if extra == "none" else f"hil[{extra}] @ {url}"
    subprocess.check_call([uv, "venv", "--quiet", "--clear", "--no-python-downloads", "--python", python, environment])
    subprocess.check_call([uv, "pip", "install", "--quiet", "--python", environment, requirement], cwd=folder)
    with tempfile.TemporaryDirectory() as project:
        is_read_only = extra == "none" and os.geteuid() == 0
        installation = Installation(environment, Path(project), folder / "cache", is_read_only)
        installation.run("hil demo")
        installation.run("hil init")
        installation.run("pytest -q")
        installation.run(f"hil run {STARTER} --record starter.mcap")
        USES[extra](installation)


def source_urls(uv: Path, folder: Path) -> dict[str, str]:
    """The wheel is built from a source distribution of the commit, so that is tested too."""
    commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
    clone = folder / "clone"
    subprocess.check_call(["git", "clone", "--quiet", ROOT, clone])
    subprocess.check_call([uv, "build", "--quiet", "--python", sys.executable, "--out-dir", folder / "dist", clone])
    [wheel] = (folder / "dist").glob("*.whl")
    return {"wheel": wheel.as_uri(), "git": f"git+{clone.as_uri()}@{commit}"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    parser.add_argument("--source", action="append", choices=["wheel", "git"])
    parser.add_argument("--extra", action="append", choices=list(USES))
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        subprocess.check_call([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder / "uv", "uv"])
        uv = folder / "uv" / "bin" / "uv"
        urls = source_urls(uv, folder)
        for python in options.pythons:
            own_folder = Path(tempfile.mkdtemp(dir=folder))
            for source, extra in itertools.product(options.source or urls, options.extra or USES):
                name = f"{python}, from {source}, extra {extra}"
                began = time.monotonic()
                try:
                    check(uv, python, urls[source], extra, own_folder)
                except (Failure, OSError, subprocess.CalledProcessError) as error:
                    failures += 1
                    print(f"FAILED: {name}: {error}", flush=True)
                else:
                    print(f"passed: {name}, in {time.monotonic() - began:.0f} s", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

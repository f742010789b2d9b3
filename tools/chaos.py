"""Seeded runs of `hil run --arm` against stand-in robots, with kills, freezes, unpluggings and lying poses.

python tools/chaos.py [--runs 300] [--first-seed 1] [--jobs 3]
python tools/chaos.py --seed 17

Each run is judged by what the robot really did. These are breaches, and any of them makes the exit status 1:

hang           The run does not end with a result, or a process outlives its parent by 5 s.
late stop      No stop reaches the robot within 300 ms of the kill or freeze of a host or the center.
stale motion   After an outage has stopped the robot, commands move it by over 2 cm although nobody has armed it.
fence          Its edge gets further outside the geofence than its stopping distance plus a second's travel.
wrong pass     The run passes, although the robot left the fence or did not reach its goal.
false stop     A robot that is only sluggish, or has one glitch, is stopped.

A seed fixes the robot, the layout and the event. The timing is the machine's, which should be otherwise idle.
"""

import argparse
import collections
import math
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tools.chaos_trial.cases import EVENTS, Case, make_case
from tools.chaos_trial.judge import Judgement
from tools.chaos_trial.trial import run_case


def attempt(case: Case, folder: Path, bytecode: Path, keep: bool) -> Judgement:
    folder.mkdir()
    try:
        found = run_case(case, folder, bytecode)
    except Exception:
        found = Judgement(case, breaches=[f"not judged: {traceback.format_exc()}"])
    if not found.breaches and not keep:
        shutil.rmtree(folder)
    outcome = "; ".join(found.breaches) or "ok"
    print(f"seed {case.seed}: {case.robot}, {case.event}, {case.placement} goal, verdict {found.verdict}: {outcome}")
    return found


def worst(values: Iterable[float | None], scale: float = 1.0, digits: int = 0) -> str:
    value = max((each for each in values if each is not None), default=None)
    if value is None:
        return "-"
    return "never" if value == math.inf else f"{value * scale:.{digits}f}"


def table_row(robot: str, event: str, runs: list[Judgement]) -> list[str]:
    verdicts = collections.Counter(run.verdict for run in runs)
    measured = [run for run in runs if run.outside is not None]
    tightest = max(measured, key=lambda run: run.outside - run.allowed, default=None)
    return [
        robot,
        event,
        ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())),
        worst((run.stop_delay for run in runs), scale=1000),
        worst((run.stale for run in runs), scale=100, digits=1),
        "-" if tightest is None else f"{tightest.outside:.2f} of {tightest.allowed:.2f}",
        " ".join(str(run.case.seed) for run in runs if run.breaches),
    ]


def print_table(runs: list[Judgement]) -> None:
    rows = [["robot", "event", "verdicts", "stop, ms", "stale, cm", "outside, m", "seeds with breaches"]]
    for robot, events in EVENTS.items():
        for event in events:
            if group := [run for run in runs if (run.case.robot, run.case.event) == (robot, event)]:
                rows.append(table_row(robot, event, group))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=3, help="runs at a time; three suit two cores")
    parser.add_argument("--seed", type=int, nargs="+", help="run only these seeds, and keep their files")
    options = parser.parse_args()
    if options.runs < 1 or options.jobs < 1:
        parser.error("--runs and --jobs must be 1 or more")
    seeds = dict.fromkeys(options.seed or range(options.first_seed, options.first_seed + options.runs))

    sys.stdout.reconfigure(line_buffering=True)
    folder = Path(tempfile.mkdtemp(prefix="hil-chaos-"))
    began = time.monotonic()
    keep = options.seed is not None
    with tempfile.TemporaryDirectory() as bytecode, ThreadPoolExecutor(options.jobs) as pool:
        runs = list(pool.map(lambda seed: attempt(make_case(seed), folder / str(seed), Path(bytecode), keep), seeds))
    print()
    print_table(runs)
    breached = sum(bool(run.breaches) for run in runs)
    print(f"\n{len(runs)} runs in {time.monotonic() - began:.0f} s, {breached} with breaches.")
    if any(folder.iterdir()):
        print(f"Recordings and the robots' own logs are in {folder}.")
    else:
        folder.rmdir()
    return 1 if breached else 0


if __name__ == "__main__":
    sys.exit(main())

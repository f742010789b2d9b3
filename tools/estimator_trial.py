"""How well the estimators follow a body whose positions come irregularly, late and noisy. See docs/evidence.md.

Set HIL_REFERENCE_DATA to the folder of the public reference data. An argument gives the seed.
"""

import os
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter1d
from scipy.stats import gmean

import hil

CONDITIONS = list(product((0.1, 0.25), (0.0, 0.02)))  # the mean interval in seconds, and the noise in metres
PEOPLE = 20
STEP = 0.01  # seconds between the points of a synthetic motion


def pieces(t: np.ndarray, positions: np.ndarray) -> list[CubicSpline]:
    """A recording, cut at its gaps."""
    t, rows = np.unique(t, return_index=True)
    parts = np.split(np.arange(len(t)), np.flatnonzero(np.diff(t) > 0.1) + 1)
    return [CubicSpline(t[part], positions[rows[part]]) for part in parts if t[part[-1]] - t[part[0]] > 2]


def tum(path: Path) -> list[CubicSpline]:
    table = loadmat(path)["gt_pose"] if path.suffix == ".mat" else np.loadtxt(path)
    return pieces(table[:, 0], table[:, 1:4])


def juelich(path: Path, frame_rate: float, unit: float) -> list[CubicSpline]:
    table = np.loadtxt(path)
    everyone = np.unique(table[:, 0])
    people = (table[table[:, 0] == who] for who in everyone[np.linspace(0, len(everyone) - 1, PEOPLE).astype(int)])
    return [piece for rows in people for piece in pieces(rows[:, 1] / frame_rate, rows[:, 2:4] * unit)]


def settings(random: np.random.Generator, choices: list[float], hold: float, ramp: float) -> np.ndarray:
    """Two minutes of a control that is set anew about every `hold` seconds, and follows within about `ramp`."""
    changes = np.cumsum(random.random(round(120 / STEP)) < STEP / hold)
    return gaussian_filter1d(random.choice(choices, changes[-1] + 1)[changes], ramp / STEP / 2)


def travelled(velocities: np.ndarray) -> list[CubicSpline]:
    return pieces(np.arange(len(velocities)) * STEP, np.cumsum(velocities, axis=0) * STEP)


def steered(speeds: np.ndarray, turn_rates: np.ndarray) -> list[CubicSpline]:
    headings = np.cumsum(turn_rates) * STEP
    return travelled(speeds[:, None] * np.column_stack([np.cos(headings), np.sin(headings)]))


def recordings(folder: Path) -> dict[str, list[CubicSpline]]:
    return {
        "TUM fr1_xyz": tum(folder / "tum-handheld/freiburg1_xyz-groundtruth.txt"),
        "TUM fr2_desk": tum(folder / "tum-handheld/fr2_desk_groundtruth.txt"),
        "TUM pioneer_360": tum(folder / "tum-pioneer/freiburg2_pioneer_360-gt-pose.mat"),
        "bottleneck": juelich(folder / "juelich-bottleneck/040_c_56_h-.txt", 25, 1),
        "corridor uo-050": juelich(folder / "juelich-corridor/uo-050-180-180.txt", 16, 0.01),
        "corridor uo-180": juelich(folder / "juelich-corridor/uo-180-180-070.txt", 16, 0.01),
    }


def controls(folder: Path, random: np.random.Generator) -> dict[str, list[CubicSpline]]:
    """Motions that show whether a setting suits only the recordings."""
    car = settings(random, [0.0, 8, 14, 20], hold=15, ramp=5)
    robot = settings(random, [0.0, 0, 0.3, 0.6], hold=3, ramp=0.3)
    drone = [settings(random, [-top, 0, top], hold=2, ramp=1) for top in (3.0, 3.0, 1.0)]
    return {
        "corridor uo-145": juelich(folder / "juelich-corridor/uo-145-180-180.txt", 16, 0.01),
        "synthetic car": steered(car, car * settings(random, [-0.015, 0, 0, 0.015], hold=5, ramp=1.5)),
        "synthetic drone": travelled(np.column_stack(drone)),
        "synthetic robot": steered(robot, settings(random, [-1.0, 0, 0, 1], hold=2, ramp=0.2)),
    }


def messages(
    truth: CubicSpline, interval: float, noise: float, random: np.random.Generator
) -> list[tuple[float, float, np.ndarray]]:
    """(arrival, stamp, position), in the order of arrival."""
    first, last = truth.x[[0, -1]]
    stamps = first + np.cumsum(random.gamma(4, interval / 4, round(2 * (last - first) / interval)))
    stamps = stamps[(stamps <= last) & (random.random(len(stamps)) >= 0.1)]
    arrivals, positions = stamps + random.uniform(0.01, 0.04, len(stamps)), truth(stamps)
    positions += random.normal(0, noise, positions.shape)
    return [(arrivals[row].item(), stamps[row].item(), positions[row]) for row in np.argsort(arrivals)]


def follow(estimator: str, sent: list[tuple[float, float, np.ndarray]], queries: np.ndarray) -> Iterator[np.ndarray]:
    track, waiting = hil.Track(estimator), sent[::-1]
    for t in queries.tolist():
        while waiting and waiting[-1][0] <= t:
            track.add(*waiting.pop()[1:])
        yield track.at(t)


def ratio(motion: list[CubicSpline], interval: float, noise: float, random: np.random.Generator) -> float:
    """The RMS error of `adaptive` over that of `linear`, on the same messages."""
    squares = {"adaptive": 0.0, "linear": 0.0}
    for truth in motion:
        sent = messages(truth, interval, noise, random)
        if len(sent) > 2:
            queries = np.arange(sent[1][0], truth.x[-1], 0.02)  # With one message all estimators agree.
            for estimator in squares:
                squares[estimator] += np.sum((list(follow(estimator, sent, queries)) - truth(queries)) ** 2)
    return np.sqrt(squares["adaptive"] / squares["linear"])


def report(motions: dict[str, list[CubicSpline]], random: np.random.Generator) -> None:
    print(f"{'':16}", *(f"{interval * 1000:.0f} ms, {noise * 100:.0f} cm" for interval, noise in CONDITIONS), sep="  ")
    ratios = []
    for name, motion in motions.items():
        ratios.append([ratio(motion, *condition, random) for condition in CONDITIONS])
        print(f"{name:16}", *(f"{each:12.2f}" for each in ratios[-1]), sep="  ")
    print(f"geometric mean {gmean(ratios, axis=None):.3f}, worst case {np.max(ratios):.2f}\n")


def microseconds_per_update(count: int = 5000) -> float:
    """The CPU time of one `add` and one `at`."""
    track, began = hil.Track(), time.process_time()
    for step in range(count):
        track.add(step / 10, [np.sin(step / 10), step / 10])
        track.at(step / 10 + 0.05)
    return (time.process_time() - began) / count * 1e6


if __name__ == "__main__":
    if "HIL_REFERENCE_DATA" not in os.environ:
        sys.exit(__doc__)
    data = Path(os.environ["HIL_REFERENCE_DATA"]) / "trajectories"
    generator = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 1)
    report(recordings(data), generator)
    report(controls(data, generator), generator)
    print(f"{microseconds_per_update():.0f} µs per update")

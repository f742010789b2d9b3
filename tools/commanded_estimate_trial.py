"""Whether a robot's commands improve the estimate of its pose between readings. See docs/evidence.md.

Set HIL_REFERENCE_DATA to the folder of the public reference data. An argument gives the seed.
"""

import math
import os
import sys
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

import hil
from hil.core.arrays import Floats
from hil.core.dynamics import GAIN_LIMITS, LONGEST_DELAY, LONGEST_LAG, Dynamics, Response
from hil.core.estimation.commanded import CommandedTrack, Twin

GAPS = (0.25, 0.5, 1.0)  # mean seconds between readings, before losses
NOISES = (0.0, 0.02)  # metres and radians
HORIZON = 2.0
QUERY_INTERVAL = 0.05
LEAST_SECONDS = 700  # A short log is thinned several times, so that the figures depend little on the draw.
FIT_SPAN = 0.5  # seconds over which the fit compares motions
WHEELBASE = 0.33  # metres, assumed for the F1TENTH car. The fitted gain of the turn makes up for an error.


class Log(NamedTuple):
    commands: Floats
    """Time, speed and turn rate."""
    poses: Floats
    """Time, x, y and a heading that does not wrap."""

    def halves(self) -> tuple["Log", "Log"]:
        first, second = np.array_split(self.poses, 2)
        return self._covering(first), self._covering(second)

    def _covering(self, poses: Floats) -> "Log":
        first, last = self.commands[:, 0].searchsorted(poses[[0, -1], 0])
        return Log(self.commands[max(first - 1, 0) : last], poses)


class Readings(NamedTuple):
    arrivals: Floats
    poses: Floats
    """Stamp, x, y and heading, in the order of arrival."""

    def arrived(self, queries: Floats) -> list[Floats]:
        """For each query, the readings that are new."""
        return np.split(self.poses, self.arrivals.searchsorted(queries, "right"))[:-1]


Method = Callable[[Floats, Readings, Floats], Floats]
"""From commands, readings and the times of the queries to the estimated poses."""


def mrclam(folder: Path) -> Log:
    commands, poses = np.loadtxt(folder / "Robot1_Odometry.dat"), np.loadtxt(folder / "Robot1_Groundtruth.dat")
    return tidy(commands, poses)


def f1tenth(folder: Path) -> Log:
    _, s, ns, speed, steering = np.loadtxt(folder / "commandData.csv", delimiter=",", skiprows=1).T
    commands = np.column_stack([s + ns / 1e9, speed, speed * np.tan(steering) / WHEELBASE])
    _, s, ns, x, y, _, _, qz, qw = np.loadtxt(folder / "pfPoseData.csv", delimiter=",", skiprows=1).T
    return tidy(commands, np.column_stack([s + ns / 1e9, x, y, 2 * np.arctan2(qz, qw)]))


def tidy(commands: Floats, poses: Floats) -> Log:
    began = commands[0, 0]
    commands[:, 0] -= began
    poses[:, 0] -= began
    poses[:, 3] = np.unwrap(poses[:, 3])
    changes = np.diff(commands[:, 1:], axis=0, prepend=np.nan).any(axis=1)
    return Log(commands[changes], poses[poses[:, 0] >= 0])


def sample(poses: Floats, times: Floats) -> Floats:
    return np.column_stack([np.interp(times, poses[:, 0], column) for column in poses[:, 1:].T])


def wrapped(angles: Floats) -> Floats:
    return (angles + math.pi) % math.tau - math.pi


def motions(poses: Floats, starts: Floats, ends: Floats) -> Floats:
    """How far a body goes ahead and to its left, and how far it turns."""
    before = sample(poses, starts)
    x, y, turn = (sample(poses, ends) - before).T
    way = (x + 1j * y) * np.exp(-1j * before[:, 2])
    return np.column_stack([way.real, way.imag, turn])


def twin_path(commands: Floats, dynamics: Dynamics, until: float) -> Floats:
    twin = Twin.at_rest(commands[0, 0], dynamics)
    for t, *command in commands.tolist():
        twin.advance(t)
        twin.drive.command(t, command)
    twin.advance(until)
    return np.array(twin.path)


def fit(log: Log) -> Dynamics:
    starts = np.arange(log.poses[0, 0], log.poses[-1, 0] - FIT_SPAN, 0.1)
    real = motions(log.poses, starts, starts + FIT_SPAN)[:, ::2]

    def dynamics(values: Floats) -> Dynamics:
        delay, lag, gain, turn_lag, turn_gain = values.tolist()
        return Dynamics(delay=delay, speed=Response(lag=lag, gain=gain), turn=Response(lag=turn_lag, gain=turn_gain))

    def errors(values: Floats) -> Floats:
        path = twin_path(log.commands, dynamics(values), log.poses[-1, 0])
        return np.ravel((motions(path, starts, starts + FIT_SPAN)[:, ::2] - real) / real.std(axis=0))

    bounds = np.transpose([(0, LONGEST_DELAY), *[(0, LONGEST_LAG), GAIN_LIMITS] * 2])
    return dynamics(least_squares(errors, [0.1, 0.2, 1, 0.2, 1], bounds=bounds, ftol=1e-4).x)


def thin(poses: Floats, gap: float, noise: float, random: np.random.Generator) -> Readings:
    first, last = poses[[0, -1], 0]
    stamps = first + np.cumsum(random.gamma(4, gap / 4, round(2 * (last - first) / gap)))
    stamps = stamps[(stamps <= last) & (random.random(len(stamps)) >= 0.1)]
    # The link keeps the order, as every method would ignore a reading that was overtaken.
    arrivals = np.maximum.accumulate(stamps + random.uniform(0.01, 0.04, len(stamps)))
    values = sample(poses, stamps) + random.normal(0, noise, (len(stamps), 3))
    values[:, 2] = wrapped(values[:, 2])
    return Readings(arrivals, np.column_stack([stamps, values]))


def adaptive(commands: Floats, readings: Readings, queries: Floats) -> Floats:
    """As in a run, the heading is extrapolated linearly, the shorter way round."""
    position, heading = hil.Track("adaptive", HORIZON), hil.Track("linear", HORIZON)
    unwrapped = np.column_stack([readings.poses[:, :3], np.unwrap(readings.poses[:, 3])])
    estimates = []
    for t, new in zip(queries.tolist(), Readings(readings.arrivals, unwrapped).arrived(queries), strict=True):
        for stamp, x, y, angle in new.tolist():
            position.add(stamp, [x, y])
            heading.add(stamp, [angle, 0])
        estimates.append([*position.at(t), heading.at(t)[0]])
    return np.array(estimates)


def dead_reckoning(dynamics: Dynamics) -> Method:
    def follow(commands: Floats, readings: Readings, queries: Floats) -> Floats:
        stamps, x, y, heading = readings.poses[readings.arrivals.searchsorted(queries, "right") - 1].T
        path = twin_path(commands, dynamics, queries[-1])
        ahead, left, turn = motions(path, stamps, np.minimum(queries, stamps + HORIZON)).T
        way = (ahead + 1j * left) * np.exp(1j * heading)
        return np.column_stack([x + way.real, y + way.imag, heading + turn])

    return follow


def commanded(dynamics: Dynamics, *, knows_commands: bool = True) -> Method:
    def follow(commands: Floats, readings: Readings, queries: Floats) -> Floats:
        track, estimates = CommandedTrack.start(commands[0, 0], dynamics, HORIZON), []
        given = np.split(commands, commands[:, 0].searchsorted(queries, "right"))[:-1]
        for t, new_commands, new_readings in zip(queries.tolist(), given, readings.arrived(queries), strict=True):
            for command in new_commands.tolist() if knows_commands else ():
                track.command(*command)
            for reading in new_readings.tolist():
                track.add(*reading)
            estimates.append(track.at(t))
        return np.array(estimates)

    return follow


def disobeying(log: Log) -> dict[str, Log]:
    """The log, changed so that the robot does not do what it is told."""
    t = log.poses[:, 0]
    # The robot stands for the last 5 s of every 15 s. Meanwhile it is given the commands of the 5 s before.
    cycles, phase = np.divmod(np.arange(0, 1.5 * (t[-1] - t[0]), 0.02), 15)
    clock, start = t[0] + 15 * cycles + phase, t[0] + 10 * cycles
    rows = log.commands[:, 0].searchsorted(start + np.where(phase < 10, phase, phase - 5), "right") - 1
    commands = np.column_stack([clock, log.commands[rows, 1:]])
    poses = np.column_stack([clock, sample(log.poses, start + np.minimum(phase, 10))])
    return {
        "limited to half": Log(log.commands * [1, 2, 2], log.poses),
        "never moves": Log(log.commands, log.poses * [1, 0, 0, 0]),
        "blocked at times": Log(commands, poses),
    }


def compare(
    label: str, log: Log, methods: dict[str, Method], gap: float, noise: float, random: np.random.Generator
) -> None:
    """Print each method's RMS errors on the same readings."""
    errors: dict[str, list[Floats]] = {name: [] for name in methods}
    for _ in range(math.ceil(LEAST_SECONDS / np.ptp(log.poses[:, 0]))):
        readings = thin(log.poses, gap, noise, random)
        queries = np.arange(readings.arrivals[1], log.poses[-1, 0], QUERY_INTERVAL)
        for name, method in methods.items():
            errors[name].append(method(log.commands, readings, queries) - sample(log.poses, queries))
    cells = []
    for parts in errors.values():
        x, y, heading = np.concatenate(parts).T
        position, angle = np.sqrt(np.mean(x**2 + y**2)), np.sqrt(np.mean(wrapped(heading) ** 2))
        cells.append(f"{1000 * position:.1f} / {math.degrees(angle):.1f}")
    row(label, cells)


def row(label: str, cells: list[str]) -> None:
    print(f"{label:24}", *(f"{cell:>16}" for cell in cells), flush=True)


def report(name: str, log: Log, random: np.random.Generator) -> None:
    first, second = log.halves()
    twin, ideal = fit(first), Dynamics()
    responses = (f"lag {axis.lag:.2f} s and gain {axis.gain:.2f}" for axis in (twin.speed, twin.turn))
    print("{}: delay {:.2f} s, speed with {}, turn with {}".format(name, twin.delay, *responses))
    methods = {
        "adaptive": adaptive,
        "reckoned, ideal": dead_reckoning(ideal),
        "reckoned, twin": dead_reckoning(twin),
        "track, none": commanded(ideal, knows_commands=False),
        "track, ideal": commanded(ideal),
        "track, twin": commanded(twin),
    }
    row("RMS mm / degrees", list(methods))
    for gap, noise in product(GAPS, NOISES):
        compare(f"{gap:g} s, {noise * 100:.0f} cm", second, methods, gap, noise, random)
    methods = {key: methods[key] for key in ("adaptive", "reckoned, twin", "track, twin")}
    row("at 0.5 s", list(methods))
    for (case, changed), noise in product(disobeying(second).items(), NOISES):
        compare(f"{case}, {noise * 100:.0f} cm", changed, methods, 0.5, noise, random)
    print()


def microseconds_per_step(steps_per_reading: int, count: int = 5000) -> float:
    """The CPU time of a command and a query, with their share of a reading."""
    track, began = CommandedTrack.start(0.0, Dynamics(delay=0.1)), time.process_time()
    for step in range(count):
        t = step / 50
        if step % steps_per_reading == 0:
            track.add(t, t, math.sin(t), math.cos(t))
        track.at(t)
        track.command(t, 1.0, -math.sin(t))
    return (time.process_time() - began) / count * 1e6


if __name__ == "__main__":
    if "HIL_REFERENCE_DATA" not in os.environ:
        sys.exit(__doc__)
    data = Path(os.environ["HIL_REFERENCE_DATA"]) / "motion"
    generator = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 1)
    report("MRCLAM", mrclam(data / "mrclam"), generator)
    report("F1TENTH", f1tenth(data / "f1tenth"), generator)
    print(f"{microseconds_per_step(25):.0f} µs per step, or {microseconds_per_step(1):.0f} µs with a reading in each")

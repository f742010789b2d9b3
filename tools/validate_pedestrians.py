"""Prints tables for docs/evidence.md: pedestrians as measured in experiments, beside the simulated ones.

One function measures both. The recordings are read from the folder that HIL_REFERENCE_DATA names.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np

from hil.config.scenario import load_scenario
from hil.core.engine import Engine

# Trajectories are rows of person, t, x, y, sorted by person and then by time. Everyone walks towards -y.
PERSON, T, X, Y = range(4)
CORRIDOR_WIDTH = 1.8
# The frames of steady flow are those that PedPy's documentation gives.
CORRIDOR_RUNS = {"uo-050-180-180": (211, 800), "uo-145-180-180": (300, 1097), "uo-180-180-070": (500, 1399)}
WIDTHS = (0.5, 0.8, 1.2, 2.0, 3.0)
HALLS = (6.2, 16.0)  # metres: the width of the experiment's waiting area, and a much wider one


def by_person(rows):
    return rows[np.lexsort((rows[:, T], rows[:, PERSON]))]


def recorded(path, frame_rate, metres):
    return by_person(np.loadtxt(path, usecols=range(4)) * [1, 1 / frame_rate, metres, metres])


def simulated(world, entries, duration, seed):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trial.yaml")
        agents = [{"id": f"people{n}", "kind": "pedestrian", **people} for n, people in enumerate(entries)]
        path.write_text(json.dumps({"seed": seed, "duration": duration, "world": world, "agents": agents}))
        scenario = load_scenario(path)
    outputs = Engine(scenario).run(scenario.duration_ns)
    frames = [frame for output in outputs for frame in output.frames]
    rows = [np.column_stack([f.agents, np.full(len(f.agents), f.stamp_ns / 1e9), f.motion[:, :2]]) for f in frames]
    return by_person(np.vstack(rows))


def passing_times(rows, y):
    """When each person who gets there is first beyond a line."""
    beyond = rows[rows[:, Y] < y]
    return np.sort(beyond[np.unique(beyond[:, PERSON], return_index=True)[1], T])


def flow(rows):
    """Persons per second through the middle of the bottleneck, from the first to the last."""
    times = passing_times(rows, -0.5)
    assert len(times) == len(np.unique(rows[:, PERSON])), "somebody never got through"
    return (len(times) - 1) / (times[-1] - times[0])


def density_and_speed(rows, ys, times, width=CORRIDOR_WIDTH):
    """In a stretch of the corridor: the time spent per area and second, and the way made per time spent (Edie 1963)."""
    steps, starts = np.diff(rows, axis=0), rows[:-1]
    within = (ys[0] <= starts[:, Y]) & (starts[:, Y] < ys[1]) & (times[0] <= starts[:, T]) & (starts[:, T] < times[1])
    steps = steps[within & (steps[:, PERSON] == 0)]
    spent = steps[:, T].sum()
    return spent / (width * np.ptp(ys) * np.ptp(times)), -steps[:, Y].sum() / spent


def measured_bottleneck(data):
    return flow(recorded(data / "trajectories/juelich-bottleneck/040_c_56_h-.txt", 25, 1))


def measured_wide_bottleneck(data):
    rows = recorded(data / "trajectories/juelich-wide-bottleneck/AO_300.txt", 16, 1)
    rows[:, Y] = -0.5 - rows[:, Y]
    return flow(rows)


def two_way_speed(rows):
    """8 m over the mean time spent between y = -4 and 4 m."""
    steps, starts = np.diff(rows, axis=0), rows[:-1]
    return 8 * len(np.unique(rows[:, PERSON])) / steps[(np.abs(starts[:, Y]) < 4) & (steps[:, PERSON] == 0), T].sum()


def measured_two_way(data):
    rows = recorded(data / "trajectories/juelich-counterflow/bi_corr_400_b_03.txt", 25, 0.01)
    return two_way_speed(rows[:, [PERSON, T, Y, X]])


def measured_corridor(data, run):
    rows = recorded(data / f"trajectories/juelich-corridor/{run}.txt", 16, 0.01)
    return density_and_speed(rows, (-2, 0), np.array(CORRIDOR_RUNS[run]) / 16)


def bottleneck(width, seed, **keys):
    """The flow of 75 people in the experiment's geometry: a passage 1.1 m long, with a bevelled mouth."""
    half = width / 2
    outline = [(2.8, 0), (half + 0.15, 0), (half, -0.15), (half, -1.1), (2.8, -1.1)]
    walls = [[[side * x, y] for x, y in outline[k : k + 2]] for side in (-1, 1) for k in range(4)]
    world = {"bounds": [[-2.8, -4], [2.8, 6.7]], "walls": walls}
    people = {"count": 75, "area": [[-2.6, 0.3], [2.6, 6.4]], "exit": [[-2.8, -4], [2.8, -3]], **keys}
    return flow(simulated(world, [people], 200, seed))


def wide_bottleneck(hall, seed, **keys):
    """The flow of 348 people through a passage 3 m wide and 1.06 m long. They start at 3 to the square metre."""
    half, depth = hall / 2, 348 / 3 / hall + 0.5
    outline = [(half, 0), (1.5, 0), (1.5, -1.06), (half, -1.06)]
    walls = [[[side * x, y] for x, y in outline[k : k + 2]] for side in (-1, 1) for k in range(3)]
    people = {"count": 348, "area": [[-half, 0.3], [half, depth]], "exit": [[-half, -8], [half, -7]], **keys}
    return flow(simulated({"bounds": [[-half, -8], [half, depth]], "walls": walls}, [people], 200, seed))


def two_way(seed, width=4, length=14, seconds=120, **keys):
    """The speed in a corridor that 0.5 people per second and metre of width enter from each end; 0 in a jam."""
    half = length / 2
    stream = {"count": round(seconds * width / 2), "every": 2 / width, **keys}
    entries = [
        stream | {"area": [[0, end - way], [width, end - 2 * way]], "exit": [[0, -end], [width, 0.6 * way - end]]}
        for way, end in ((1, half), (-1, -half))
    ]
    rows = simulated({"bounds": [[0, -half], [width, half]]}, entries, 3 * seconds, seed)
    return two_way_speed(rows) if rows[:, T].max() < 3 * seconds else 0.0


def corridor(density, seed, width=CORRIDOR_WIDTH, **keys):
    """Density and speed within a long column of people, where neither of its ends has made itself felt yet."""
    count = round(400 * width / CORRIDOR_WIDTH)
    length = count / (density * width)
    people = {"count": count, "area": [[0, 0], [width, length]], "exit": [[0, -40], [width, -39]]}
    rows = simulated({"bounds": [[0, -40], [width, length]]}, [people | keys], 20, seed)
    return density_and_speed(rows, (15, length - 30), (10, 20), width)


def rimea_1(**keys):
    """The seconds that one person at 1.33 m/s takes for 40 m of a corridor 2 m wide."""
    person = {"at": [1, 40], "exit": [[0, -2], [2, -1]], "speed": 1.33, "speed_spread": 0, **keys}
    return passing_times(simulated({"bounds": [[0, -2], [2, 41]]}, [person], 60, 1), 0)[0]


def rimea_6(seed, **keys):
    """How many of twenty get round the corner of a corridor 2 m wide, and the least distance of a centre to a wall."""
    world = {"bounds": [[0, 0], [12, 12]], "walls": [[[0, 10], [10, 10]], [[10, 10], [10, 0]]]}
    people = {"count": 20, "area": [[0, 10], [6, 12]], "exit": [[10, 0], [12, 1]], **keys}
    rows = simulated(world, [people], 60, seed)
    x, y = rows[:, X], rows[:, Y]
    inner = np.hypot(np.maximum(x - 10, 0), np.maximum(y - 10, 0))
    return len(passing_times(rows, 1.5)), min(inner.min(), x.min(), 12 - x.max(), 12 - y.max())


def summary(values):
    return f"{np.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def print_tables(data, seeds, **keys):
    flows = {width: [bottleneck(width, seed, **keys) for seed in seeds] for width in WIDTHS}
    print("| Experiment | Measured | Simulated |\n|---|---|---|")
    print(f"| Bottleneck 0.5 m wide, persons/s | {measured_bottleneck(data):.2f} | {summary(flows[0.5])} |")
    for hall in HALLS:
        flow_of = summary([wide_bottleneck(hall, seed, **keys) for seed in seeds])
        print(f"| Bottleneck 3 m wide, in a hall of {hall:g} m | {measured_wide_bottleneck(data):.2f} | {flow_of} |")
    speeds = summary([two_way(seed, **keys) for seed in seeds])
    print(f"| Two-way corridor, m/s | {measured_two_way(data):.2f} | {speeds} |")
    for run in CORRIDOR_RUNS:
        density, speed = measured_corridor(data, run)
        densities, speeds = zip(*(corridor(density, seed, **keys) for seed in seeds), strict=True)
        at = f"at {np.mean(densities):.2f} persons/m²"
        print(f"| Corridor at {density:.2f} persons/m², m/s | {speed:.2f} | {summary(speeds)} {at} |")
    print(f"| RiMEA 1: seconds for 40 m | 26 to 34 required | {rimea_1(**keys):.1f} |")
    arrived, room = np.min([rimea_6(seed, **keys) for seed in seeds], axis=0)
    print(f"| RiMEA 6: round a corner | 20 required | {arrived:.0f}, no centre within {room:.2f} m of a wall |")
    print("\n| Geometry | Simulated |\n|---|---|")
    for width, values in flows.items():
        print(f"| Bottleneck {width} m wide, persons/s per metre | {summary(np.divide(values, width))} |")
    for width, length in ((2.5, 14), (4, 40), (6, 14)):
        speeds = summary([two_way(seed, width, length, **keys) for seed in seeds])
        print(f"| Two-way corridor {width} m wide and {length} m long, m/s | {speeds} |")
    for density in (1.56, 3.06):
        speeds = summary([corridor(density, seed, 3.6, **keys)[1] for seed in seeds])
        print(f"| Corridor 3.6 m wide at {density} persons/m², m/s | {speeds} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="run seeds 1 to this")
    parser.add_argument("--movement", default="collision-free-speed")
    options = parser.parse_args()
    if "HIL_REFERENCE_DATA" not in os.environ:
        parser.error("set HIL_REFERENCE_DATA to the folder of the reference data")
    print_tables(Path(os.environ["HIL_REFERENCE_DATA"]), range(1, options.seeds + 1), movement=options.movement)

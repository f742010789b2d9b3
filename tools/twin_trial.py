"""How well a fitted twin predicts a body that shares no code with hil. See docs/evidence.md.

Each body drives scenarios/calibration.yaml and is fitted. Then it drives other courses, and each recording is compared
with the ideal body and with the twin. An argument gives the seed of the poses' noise and timing.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from hil.config.scenario_source import as_assignments
from hil.twin.compare import compare
from hil.twin.fit import fit
from hil.twin.log_recording import read_recording
from tests.standins import SLUGGISH, Traits
from tests.support import write_yaml
from tests.twin.trial import CALIBRATION, COURSES, on_the_bench

BODIES = {"brisk": Traits(delay=0.08, lag=0.2, slip=0.05), "sluggish": SLUGGISH}


def trial(folder: Path, name: str, traits: Traits, seed: int) -> None:
    calibration = on_the_bench(CALIBRATION, traits, folder / f"{name}.mcap", seed=seed)
    dynamics = fit(read_recording(calibration, None)).dynamics
    print(f"\n{name}: {traits}\nfitted in {calibration.duration:.0f} s: {dynamics}\n")
    print("| Course | Path error: ideal, twin | Ratio | Arrival: ideal, twin | Clearance: ideal, twin |")
    for title, course in COURSES.items():
        scenario = write_yaml(folder / f"{title}.yaml", course)
        recording = on_the_bench(scenario, traits, folder / f"{name} {title}.mcap", seed=seed + 1)
        ideal = compare(recording).differences
        twin = compare(recording, assignments=as_assignments({"agents.rover.dynamics": dynamics})).differences
        paths = f"{ideal.path.rms:.3f}, {twin.path.rms:.3f} m | {twin.path.rms / ideal.path.rms:.2f}"
        arrivals = ", ".join(f"{each.arrival.difference / each.arrival.recorded:+.1%}" for each in (ideal, twin))
        clearances = ", ".join(f"{100 * each.clearance.difference:+.1f}" for each in (ideal, twin))
        print(f"| {title} | {paths} | {arrivals} | {clearances} cm |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for body in BODIES.items():
            trial(Path(temporary), *body, seed=int(sys.argv[1]) if sys.argv[1:] else 0)

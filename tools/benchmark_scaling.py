"""Time and memory per agent, from 1,000 to 100,000 pedestrians at equal density."""

import json
import os
import tempfile

import workloads


def measure(people: int, steps: int) -> tuple[float, int]:
    """Seconds per agent-step, and the peak resident bytes."""
    with tempfile.TemporaryDirectory() as folder:
        run = workloads.start(folder, workloads.corridor(people, period=0.1, duration=steps / 10), "--no-record")
        result = json.load(run.stdout)
        peak = 1024 * os.wait4(run.pid, 0)[2].ru_maxrss
    assert result.get("verdict") in ("pass", "unchecked"), result
    return result["wall_seconds"] / result["agent_steps"], peak


if __name__ == "__main__":
    _, idle = measure(10, 10)
    print(f"with next to no agents: {idle / 1e6:.0f} MB")
    for people, steps in ((1000, 1000), (10_000, 200), (100_000, 50)):
        seconds, peak = measure(people, steps)
        each = f"{1e6 * seconds:.2f} µs per agent-step, {peak / people / 1000:.1f} kB per agent"
        print(f"{people:7,} agents: {each} ({peak / 1e6:.0f} MB; {(peak - idle) / people / 1000:.1f} kB beyond idle)")

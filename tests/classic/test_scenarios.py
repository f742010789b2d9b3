"""The shipped classic scenarios: their verdicts, on several hosts, and against fakes."""

import pytest

import hil
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Share
from tests.classic.conftest import Trial
from tests.models.test_repeatable import hashes
from tests.support import SCENARIOS, thorough

CLASSIC = SCENARIOS / "classic"

# For each scenario, a change that takes away what it shows.
SPOILERS = {
    "auction": "agents.dispatcher.sensors.0.mode=off",
    "contagion": "agents.people.infection=0",
    "distraction": "agents.cars.distraction.until=0",
    "epidemic": "agents.town.infection=0.6",
    "evacuation": "agents.people.speed=0.2",
    "flock": "agents.flock.alignment=0",
    "forest-fire": "agents.wood.spread=0.2",
    "leak": "agents.gas.diffusion=0",
    "learning": "agents.birds.params.injury=4",
    "led-flock": "agents.flock.following=0",
    "life": "agents.board.born=[4]",
    "market": "agents.bourse.adjustment=0",
    "particles": "agents.gas.drag=0",
    "queue": "agents.cars.perceives=[vehicle]",
    "traffic": "agents.cars.dawdling=0.7",
}
every_scenario = pytest.mark.parametrize("name", sorted(p.stem for p in CLASSIC.glob("*.yaml") if "." not in p.stem))


@every_scenario
def test_it_passes_and_can_fail(name):
    for changes, passes in (([], True), ([SPOILERS[name]], False)):
        outcomes = Trial(CLASSIC / f"{name}.yaml", changes).outcomes()
        assert all(outcome.passed for outcome in outcomes.values()) == passes, outcomes


@every_scenario
def test_the_partition_changes_nothing(name, enter):
    enter(CLASSIC)
    scenario = load_scenario(CLASSIC / f"{name}.yaml")
    cuts = [(entry.first, entry.first + len(entry.names) // 3, entry.agents.stop) for entry in scenario.entries]
    shares = [Share(*ends) for a, b, c in cuts for ends in ((b, c), (a, b)) if ends[0] < ends[1]]
    assert hashes(Engine(scenario, shares), scenario.duration_ns // 4) == hashes(
        Engine(scenario), scenario.duration_ns // 4
    )


@pytest.mark.parametrize(("name", "seconds"), [("life", 8), *thorough([("traffic", 80), ("flock", 8)])])
def test_one_host_and_three_give_the_same_digest(name, seconds):
    one, three = (hil.Run(CLASSIC / f"{name}.yaml", hosts=n, duration=seconds, record=False).wait() for n in (1, 3))
    assert (three.problems, three.digest, three.measures) == ((), one.digest, one.measures)


@pytest.mark.parametrize("name", ["queue", *thorough(["led-flock", "auction"])])
def test_against_fakes(name):
    bench = CLASSIC / f"{name}.bench.yaml"
    result = hil.Run(CLASSIC / f"{name}.yaml", bench=bench, fake=True, clock="lockstep", record=False).wait()
    assert result.verdict == "pass", (result.problems, result.checks)

"""JuPedSim's collision-free speed model on a scenario of ours, with no trajectory writer. Prints agent-steps/s."""

import json
import sys
import time

import jupedsim as jps
import numpy as np
import shapely

scenario = json.load(sys.stdin)
[crowd] = scenario["agents"]
simulation = jps.Simulation(
    model=jps.CollisionFreeSpeedModel(),
    geometry=shapely.box(*np.ravel(scenario["world"]["bounds"])),
    dt=crowd["period"],
)
exit_stage = simulation.add_exit_stage(shapely.box(*np.ravel(crowd["exit"])))
journey = simulation.add_journey(jps.JourneyDescription([exit_stage]))
for x, y, *_ in scenario["starts"]:
    simulation.add_agent(
        jps.CollisionFreeSpeedModelAgentParameters(
            position=(x, y), radius=0.16, desired_speed=1.34, journey_id=journey, stage_id=exit_stage
        )
    )
steps, began = round(scenario["duration"] / crowd["period"]), time.perf_counter()
simulation.iterate(steps)
print(steps * simulation.agent_count() / (time.perf_counter() - began))

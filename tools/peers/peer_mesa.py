"""Mesa's own boids, as many as a scenario of ours has and at the same density. Prints agent-steps/s."""

import json
import sys
import time

from mesa.examples.basic.boid_flockers.model import BoidFlockers

scenario = json.load(sys.stdin)
[flock], (width, height) = scenario["agents"], scenario["world"]["bounds"][1]
model = BoidFlockers(population_size=flock["count"], width=width, height=height, vision=flock["range"], seed=1)
steps, began = 0, time.perf_counter()
while (seconds := time.perf_counter() - began) < 3:
    model.agents.shuffle_do("step")  # without the statistics of `model.step`
    steps += 1
print(steps * flock["count"] / seconds)

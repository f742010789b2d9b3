# A real controller drives a simulated robot, which a simulated person must walk round. See controller.bench.yaml.
name: controller
duration: 15s
end_early: true

world:
  bounds: [[0, 0], [8, 4]]

agents:
  - id: rover
    kind: robot
    at: [1, 2]
    goal: [2.5, 2]    # for runs without the bench

  - id: walker
    kind: pedestrian
    at: [7, 2]
    exit: [[0, 3], [1, 4]]

checks:
  - reaches: {agent: rover, point: [2.5, 2]}
  - clearance: {agent: rover, at_least: 0.05}

# A flock follows a robot across a hall, and keeps clear of it. With led-flock.bench.yaml the robot is a device.
duration: 15s
world: {bounds: [[0, 0], [14, 10]]}
agents:
  - {id: leader, kind: robot, at: [5, 5], goal: [10, 5], period: 50ms, perceives: []}
  - {id: flock, kind: boid, count: 15, area: [[0.5, 2], [3, 8]], leader: leader, following: 2, separation: 0.5, period: 50ms}
checks:
  - reaches: {agent: leader, point: [10, 5]}
  - reaches: {agent: flock, point: [10, 5], tolerance: 2}
  - clearance: {agent: leader, at_least: 0.05}

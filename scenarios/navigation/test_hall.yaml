# A cart crosses a hall, round a pillar and among people. With a bench from this folder, a program drives it.
name: hall
duration: 45s
end_early: true

world:
  bounds: [[0, 0], [12, 6]]
  walls:
    - [[5.7, 2.7], [6.3, 2.7]]
    - [[6.3, 2.7], [6.3, 3.3]]
    - [[6.3, 3.3], [5.7, 3.3]]
    - [[5.7, 3.3], [5.7, 2.7]]

agents:
  - id: cart
    kind: robot
    at: [1, 3]
    radius: 0.25
    max_speed: 0.5
    goal: [11, 3]    # for runs without a bench
    sensors:
      - {type: lidar, beams: 90, range: 4, period: 100ms}

  - id: people
    kind: pedestrian
    count: 4
    area: [[8, 1], [11, 5]]
    exit: [[0, 0], [1, 1.5]]

  - id: reader    # stands in the way, with their back to the cart
    kind: pedestrian
    at: [3.2, 3.1]

checks:
  - reaches: {agent: cart, point: [11, 3], tolerance: 0.3}
  - clearance: {agent: cart, at_least: 0.05}
  - no_collision: {agent: cart}
  - protective_field: {agent: cart}
  - speed: {agent: cart, at_most: 0.6}

# A hall with two doorways empties. People tend to follow those around them, even to the further one.
duration: 20s
world:
  bounds: [[-3, 0], [13, 8]]
  walls: [[[0, 0], [0, 3.5]], [[0, 4.5], [0, 8]], [[10, 0], [10, 3.5]], [[10, 4.5], [10, 8]]]
agents:
  - id: people
    kind: evacuee
    count: 40
    area: [[1, 1], [9, 7]]
    exits: [[[-3, 0], [-1, 8]], [[11, 0], [13, 8]]]
    herding: 0.5
checks:
  - eventually: {measure: {of: inside, at_most: 0}}
  - no_overlap: {}

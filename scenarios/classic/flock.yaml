# Birds that start in all directions fall into line. The edges wrap round.
duration: 30s
world: {bounds: [[0, 0], [16, 16]]}
agents:
  - {id: flock, kind: boid, count: 100, area: [[0, 0], [16, 16]], edges: periodic, min_speed: 1}
checks:
  - eventually: {measure: {of: alignment, at_least: 0.9}}

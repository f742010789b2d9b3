# A hot Lennard-Jones gas cools into drops, in which no two particles touch.
duration: 5s
world: {bounds: [[0, 0], [8, 8]]}
agents:
  - id: gas
    kind: particle
    force: lennard-jones
    count: 40
    area: [[0, 0], [8, 8]]
    radius: 0.2
    size: 0.55
    strength: 0.3
    speed: 1
    drag: 1
    period: 10ms
checks:
  - no_overlap: {}
  - eventually: {measure: {of: kinetic_energy, at_most: 1}}

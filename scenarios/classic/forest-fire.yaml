# Trees grow until the wood is dense enough for a stroke of lightning to burn much of it down.
duration: 20s
world: {bounds: [[0, 0], [40, 30]]}
agents:
  - {id: wood, kind: forest_fire, count: 2, size: [80, 60], cell_length: 0.5, density: 0.5, growth: 0.01, lightning: 0.0001}
checks:
  - eventually: {measure: {of: burning, at_least: 50}}
  - measure: {of: trees, at_least: 500}

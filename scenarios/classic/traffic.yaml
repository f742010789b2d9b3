# Nagel-Schreckenberg traffic on a ring of 1.5 km. Jams form out of nothing, and nobody collides.
duration: 300s
world: {bounds: [[-250, -250], [250, 250]]}
agents:
  - {id: cars, kind: vehicle, count: 40, road: {centre: [0, 0], cells: 200}, max_cells: 5, dawdling: 0.25}
checks:
  - eventually: {measure: {of: flow, at_least: 0.55}}
  - no_overlap: {}

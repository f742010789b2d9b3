# Traffic that flowed freely queues behind a slow vehicle. With queue.bench.yaml that vehicle is a device.
duration: 12s
world: {bounds: [[-4, -4], [4, 4]]}
agents:
  - {id: tractor, kind: robot, at: [0, -3.183], radius: 0.2, period: 50ms, mind: tractor:Tractor, params: {ring: 3.183}}
  - id: cars
    kind: vehicle
    count: 8
    radius: 0.15
    period: 500ms
    road: {centre: [0, 0], cells: 40, cell_length: 0.5}
    first_cell: 6
    spacing: 3
    max_cells: 2
    dawdling: 0
checks:
  - eventually: {measure: {of: stopped, at_least: 5}}
  - no_overlap: {}
  - reaches: {agent: tractor, point: [1.87, -2.58]}

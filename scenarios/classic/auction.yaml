# Three robots share out six deliveries by auction, over a radio that loses 30% of all messages.
# With auction.bench.yaml the robots are devices.
duration: 20s
world: {bounds: [[0, 0], [12, 6]]}
agents:
  - id: dispatcher
    kind: service
    at: [6, 0]
    mind: couriers:Dispatcher
    params: {addresses: [[2, 3], [1, 4], [6, 3], [5, 4], [10, 3], [11, 4]]}
    sensors: &radio
      - {type: radio, channels: {fleet: {delivery: 0.7, latency: {uniform: [20ms, 300ms]}}}}
  - &courier {id: west, kind: robot, at: [2, 1], heading: 1.57, period: 100ms, mind: couriers:Courier, sensors: *radio}
  - {<<: *courier, id: middle, at: [6, 1]}
  - {<<: *courier, id: east, at: [10, 1]}
checks:
  - eventually: {measure: {of: delivered, at_least: 6}}
  - measure: {name: none is taken twice, of: taken, at_most: 6}
  - no_overlap: {}

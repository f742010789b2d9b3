# Two couriers and two parcels. With delivery.bench.yaml, delivery_server.py takes the dispatcher's place.
name: delivery
duration: 12s

world:
  bounds: [[0, 0], [12, 6]]
  places: {shop: [2, 2], office: [2, 4], stores: [10, 2], workshop: [10, 4]}

agents:
  - {id: camera, kind: sensor, at: [6, 5.5], z: 3, period: 500ms}

  - id: customers
    kind: service
    period: 200ms
    mind: hil.services:Customer
    params:
      dispatcher: dispatcher
      orders:
        - {time: 1s, pickup: shop, dropoff: office}
        - {time: 2s, pickup: stores, dropoff: workshop}

  - {id: dispatcher, kind: service, period: 200ms, mind: "hil.services:Dispatcher"}

  - &courier
    id: west-courier
    kind: robot
    at: [2, 1]
    heading: 1.57
    period: 50ms
    max_speed: 1.2
    mind: hil.services:Courier
    params: {dispatcher: dispatcher, handling: 500ms}
  - {<<: *courier, id: east-courier, at: [10, 1]}

checks:
  - service: {subject: delivery, within: 10s}
  - reaches: {agent: west-courier, point: office}
  - reaches: {agent: east-courier, point: workshop}

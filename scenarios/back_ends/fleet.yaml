# The parcels of ../delivery.yaml, carried by robots that have no mind. With fleet.bench.yaml, fleet_server.py sends them.
name: fleet
duration: 12s

world:
  bounds: [[0, 0], [12, 6]]
  places: {shop: [2, 2], office: [2, 4], stores: [10, 2], workshop: [10, 4]}

agents:
  - id: customers
    kind: service
    period: 200ms
    mind: hil.services:Customer
    params:
      dispatcher: dispatcher
      orders:
        - {time: 1s, pickup: shop, dropoff: office}
        - {time: 2s, pickup: stores, dropoff: workshop}

  - {id: dispatcher, kind: service, mind: "hil.services:FleetDispatcher", params: {handling: 500ms}}

  - {id: west-courier, kind: robot, at: [3, 1], heading: 2.4, period: 50ms, max_speed: 1.2, reports_to: dispatcher}
  - {id: east-courier, kind: robot, at: [9, 1], heading: 0.8, period: 50ms, max_speed: 1.2, reports_to: dispatcher}

checks:
  - service: {subject: delivery, within: 10s}
  - reaches: {agent: west-courier, point: office}
  - reaches: {agent: east-courier, point: workshop}

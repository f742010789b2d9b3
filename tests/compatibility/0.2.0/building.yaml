name: building
duration: 40s
end_early: true
world: {map: map.json}
agents:
  - {id: lift, speed: 2}
  - id: customer
    kind: service
    period: 500ms
    mind: hil.services:Customer
    params: {dispatcher: dispatcher, orders: [{pickup: post, dropoff: office}]}
  - {id: dispatcher, kind: service, period: 500ms, mind: "hil.services:FleetDispatcher", params: {handling: 500ms}}
  - id: cart
    kind: robot
    at: post
    period: 100ms
    max_speed: 0.8
    reports_to: dispatcher
    status_period: 2s
    sensors: [{type: camera, resolution: [16, 12], period: 10s}]
  - id: family
    kind: pedestrian
    count: 2
    group_size: 2
    period: 400ms
    area: [[1, 3], [4, 5.5]]
    attitude: {curious: 0.5}
    estimator: stated
    perceives: [pedestrian]
    triggers: [{when: {time: 5s}, go_to: desk, lasts: 5s}]
checks:
  - service: {subject: delivery, within: 35s}
  - reaches: {agent: cart, point: office, tolerance: 0.5}
  - lift: {agent: lift, longest_wait: 20s}
  - no_collision: {agent: cart}

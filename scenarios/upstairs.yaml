# A courier takes a parcel by lift and through a door to an office. The benches upstairs*.bench.yaml give it a real body.
name: upstairs
duration: 90s
end_early: true

world:
  bounds: [[0, 0], [8, 5]]
  floors:
    ground:
      z: 0
      walls:
        - {between: [[2, 3.2], [2, 5]], height: 1.1}  # the counter
      places: {post-room: [3.5, 3.8]}
    first:
      z: 3
      walls:
        - [[3, 0], [3, 1.8]]
        - [[3, 3.2], [3, 5]]
      places: {office: [2, 2.5]}

agents:
  - {id: lift, kind: lift, at: [6.9, 2.5], heading: 3.14159, door_width: 1.4}
  - {id: office-door, kind: door, floor: first, between: [[3, 1.8], [3, 3.2]], opens: on_request}

  - id: customer
    kind: service
    period: 200ms
    mind: hil.services:Customer
    params:
      dispatcher: dispatcher
      orders: [{pickup: post-room, dropoff: office}]

  - {id: dispatcher, kind: service, period: 200ms, mind: "hil.services:Dispatcher"}

  - id: courier
    kind: robot
    at: [3, 3.8]
    period: 50ms
    max_speed: 0.8
    mind: hil.services:Courier
    params: {dispatcher: dispatcher, handling: 500ms}

  - {id: clerk, kind: pedestrian, at: [1.2, 4.2]}
  - {id: recipient, kind: pedestrian, floor: first, at: [0.8, 2.5]}

checks:
  - service: {subject: delivery, within: 80s}
  - reaches: {agent: courier, point: office, tolerance: 0.5}
  - lift: {agent: lift, longest_wait: 20s}
  - no_collision: {agent: courier}

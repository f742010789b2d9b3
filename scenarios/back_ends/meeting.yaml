# A robot meets a visitor at the bus stop with a parcel. The bus service tells the delivery service of any delay.
#   a late bus:      --set agents.first-bus.max_speed=1
#   a missed bus:    --set agents.visitor.speed=0.4
#   no cooperation:  --set agents.bus-service.params.tells=null
name: meeting
duration: 70s

world:
  bounds: [[0, 0], [60, 16]]
  places:
    gate: [14, 4]
    gate-kerb: [14, 6.3]
    library: [38, 4]
    library-kerb: [38, 6.5]
    meeting-point: [37, 7.2]
    reading-room: [42, 10]
    post-room: [28, 13]
    terminus: [56, 4]
    depot: [49, 4]

agents:
  - id: bus-service
    kind: service
    mind: hil.services:BusService
    params:
      tells: delivery-service
      departures:
        - {bus: first-bus, arrives: {library: 24s}}
        - {bus: second-bus, arrives: {library: 54s}}

  - id: delivery-service
    kind: service
    mind: hil.services:HandoverService
    params: {robot: courier, home: post-room, passenger: visitor, meets_at: meeting-point, due: 24s, lead_time: 14s}

  - {id: courier, kind: robot, at: post-room, period: 50ms, max_speed: 1.2, reports_to: delivery-service}

  - &bus
    id: first-bus
    kind: robot
    body: car
    at: [10, 4]
    period: 50ms
    footprint: [[2, 1], [-2, 1], [-2, -1], [2, -1]]
    height: 2.5
    wheelbase: 1.8
    max_speed: 2.5
    mind: hil.services:TimetabledBus
    params:
      timetable: [{stop: gate, departs: 12s}, {stop: library}, {stop: terminus}]

  - <<: *bus
    id: second-bus
    at: [3, 4]
    params:
      timetable: [{stop: gate, departs: 42s}, {stop: library}, {stop: depot}]

  - id: visitor
    kind: pedestrian
    at: [11, 14]
    mind: hil.services:Rider
    params: {bus: bus-service, origin: gate, destination: library, waits_at: gate-kerb, alights_as: guest}

  - id: guest  # the visitor, after the ride
    kind: pedestrian
    at: library-kerb
    enters: on_request
    mind: hil.services:Guest
    params: {greeter: delivery-service, destination: reading-room}

checks:
  - service: {name: ride, subject: ride, within: 60s}
  - service: {name: hand-over, subject: handover, within: 3s}
  - after:
      name: the robot is there when the guest is
      inside: {agent: guest, region: [[37.5, 6], [38.5, 7]]}
      then: {reaches: {agent: courier, point: meeting-point}}
      within: 3s
  - reaches: {agent: guest, point: reading-room, tolerance: 1}
  - no_collision: {agent: courier}

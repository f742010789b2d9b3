# Three drones chase three others, under lossy radio and jamming. A runner that is tagged comes down and goes to the pen.
# A coordinator on a mast tells each chaser whom to chase. To play without it:
#   hil run scenarios/tag.yaml --set agents.coordinator.sensors.0.mode=off
name: tag
duration: 75s
end_early: true

world:
  bounds: [[0, 0], [70, 60]]

agents:
  - id: chasers
    kind: robot
    body: drone
    count: 3
    area: [[10, 25], [15, 35]]
    z: 2.1
    height: 0.3
    period: 100ms
    max_speed: 4
    max_acceleration: 6
    mind: tag_minds:Chaser
    params: {field: &field [[10, 3], [67, 57]], speed: 4}
    sensors:
      - &lidar {type: lidar, beams: 120, range: 4, publish: false}
      - &eyes {type: detector, range: 6, noise: 0.02, noise_per_metre: 0.01}
      - type: radio
        channels:
          orders: &orders
            type: point_to_point
            range: 60
            bytes_per_second: 400
            delivery: 0.8
            latency: {uniform: [20ms, 200ms]}
          tag: &tag {type: point_to_point, range: 1.5, delivery: 0.9}
          team: {type: group, group: chasers, range: 20, bytes_per_second: 100, delivery: 0.7, latency: 50ms}

  - id: runners
    kind: robot
    body: drone
    count: 3
    area: [[35, 5], [65, 55]]
    z: 1.5
    height: 0.3
    period: 100ms
    max_speed: 2.5
    max_acceleration: 6
    mind: tag_minds:Runner
    params: {field: *field, speed: 2.5, pen: [4, 30], thinking_budget: 20ms, forecast_cost: 2ms}
    sensors:
      - *lidar
      - *eyes
      - type: radio
        noise_per_metre: 0.1
        bearing_noise: 0.1
        channels:
          tag: *tag
          team: {type: group, group: runners, range: 20, bytes_per_second: 20, delivery: 0.7, latency: 50ms}
      - {type: jammer, mode: "off", range: 12, strength: 0.8}

  - id: coordinator
    kind: service
    at: [38, 30]
    period: 500ms
    perceives: [robot]
    mind: tag_minds:Coordinator
    sensors:
      - {type: radio, channels: {orders: *orders}}
      - {type: detector, height: 10, range: 45, noise: 0.05, noise_per_metre: 0.003}

checks:
  - reaches: {name: all tagged, agent: runners, point: [4, 30], tolerance: 4}
  - no_overlap: {}

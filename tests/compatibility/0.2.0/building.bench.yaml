broker: mqtt://127.0.0.1:1883
devices:
  cart:
    driver: vda5050
    manufacturer: lab
    serial_number: a1
    maps: {L1: hall, L2: {id: offices, frame: [8, 0, 1.5708]}}
  lift:
    driver: mqtt-lift
    floors: {L1: ground, L2: first}
    read:
      floor: {topic: lift/state, field: floor}
      door: {topic: lift/state, field: door}
      motion: {topic: lift/state, field: motion, values: {0: stopped, 1: up, 2: down}}
    send:
      go: {topic: lift/go, payload: "{floor}"}
      release: {topic: lift/release}
outside:
  dispatcher:
    names: {cart: AMR-01}
    send:
      robot-status:
        topic: site/$agent/state
        fields:
          pose.x: {field: position.x, unit: mm, decimals: 0}
          order.state: {field: job.state, values: {none: FREE, active: BUSY, arrived: DONE, cancelled: FREE}}
    read:
      robot-order:
        topic: site/commands
        when: {type: MOVE}
        fields: {$agent: vehicle, id: job, target: station}

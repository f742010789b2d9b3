# A lift on MQTT. Manual: docs/drivers/mqtt-lift.md
#
# Safety:  if the host dies, the car finishes its trip and stays held, with its door open.
devices:
  lift:
    driver: mqtt-lift
    floors: {ground: G, first: 1, second: 2}    # the lift's own name for each floor of the scenario
    read:
      online: {topic: lab/lift/status}
      floor: {topic: lab/lift/state, field: level}
      door: {topic: lab/lift/state, field: doors}
      motion: {topic: lab/lift/state, field: drive, values: {idle: stopped, rising: up, falling: down}}
      mode: {topic: lab/lift/state, field: service, values: {normal: human, reserved: agv, recall: fire}}
    send:
      go: {topic: lab/lift/set, payload: "hold {floor}"}
      release: {topic: lab/lift/set, payload: free}

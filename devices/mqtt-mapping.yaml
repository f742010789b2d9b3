# A door of your own on MQTT. Manual: docs/drivers/mqtt-mapping.md
#
# Safety:  if the host dies, the door finishes its movement and stays there.
devices:
  entrance:
    driver: mqtt-mapping
    read:
      online: {topic: lab/door/status}
      position: {topic: lab/door/state, field: percent}
      state: {topic: lab/door/state, field: motor, values: {up: opening, down: closing, idle: stopped}}
    send:
      open: {topic: lab/door/set, payload: up}
      close: {topic: lab/door/set, payload: down}
      query: {topic: lab/door/get}

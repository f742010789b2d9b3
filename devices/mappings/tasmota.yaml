# Tasmota with its default topic layout. Each section is a mapping: see docs/drivers/mqtt-mapping.md.
cover:
  read:
    online: &online {topic: tele/$prefix/LWT, values: {Online: true, Offline: false}}
    position:
      - {topic: stat/$prefix/RESULT, field: Shutter$id.Position}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Shutter$id.Position}
      - {topic: tele/$prefix/SENSOR, field: Shutter$id.Position}
      - {topic: tele/$prefix/RESULT, field: Shutter$id.Position}   # old firmware
    state:
      - {topic: stat/$prefix/RESULT, field: Shutter$id.Direction, values: &way {1: opening, -1: closing, 0: stopped}}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Shutter$id.Direction, values: *way}
      - {topic: tele/$prefix/SENSOR, field: Shutter$id.Direction, values: *way}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Shutter$id.direction, values: *way}   # old firmware
      - {topic: tele/$prefix/RESULT, field: Shutter$id.direction, values: *way}
  send:
    open: {topic: cmnd/$prefix/ShutterOpen$id}
    close: {topic: cmnd/$prefix/ShutterClose$id}
    query: &sensors {topic: cmnd/$prefix/Status, payload: 10}

relay:
  read: &relay
    online: *online
    relay:
      - {topic: stat/$prefix/RESULT, field: POWER$id, values: &power {ON: true, OFF: false}}
      - {topic: stat/$prefix/POWER$id}
      - {topic: stat/$prefix/RESULT, field: POWER, values: *power}   # A lone relay has no number.
      - {topic: stat/$prefix/POWER}
  send:
    open: &on {topic: cmnd/$prefix/POWER$id, payload: ON}
    close: {topic: cmnd/$prefix/POWER$id, payload: OFF}
    query: &query {topic: cmnd/$prefix/POWER$id}

pulse:
  read: *relay
  send:
    open:
      - {topic: cmnd/$prefix/PulseTime$id, payload: $pulse}
      - *on
    query: *query

# Inputs need `SetOption114 1` and `SwitchMode 1`.
contact:
  read:
    online: *online
    state:
      - {topic: stat/$prefix/RESULT, field: Switch$id.Action, values: &contact {ON: $closed, OFF: $open}}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Switch$id, values: *contact}
      - {topic: tele/$prefix/SENSOR, field: Switch$id, values: *contact}
  send:
    query: *sensors

occupancy:
  read:
    online: *online
    occupancy:
      - {topic: stat/$prefix/RESULT, field: Switch$id.Action, values: &motion {ON: $present, OFF: $absent}}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Switch$id, values: *motion}
      - {topic: tele/$prefix/SENSOR, field: Switch$id, values: *motion}
  send:
    query: *sensors

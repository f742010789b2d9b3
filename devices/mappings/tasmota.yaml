# Tasmota with its default topic layout. Each section is a mapping: see docs/drivers/mqtt-mapping.md.
cover:
  read:
    online: &online {topic: tele/$prefix/LWT, values: {Online: true, Offline: false}}
    error:
      topic: stat/$prefix/RESULT
      field: Command
      values:
        Unknown: "it does not know a command. If shutters are off, switch them on with `SetOption80 1`."
        Error: "it refused a command. Check that it has a shutter number $id."
    position:
      - {topic: stat/$prefix/RESULT, field: Shutter$id.Position}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Shutter$id.Position}
      - {topic: tele/$prefix/SENSOR, field: Shutter$id.Position}
      - {topic: tele/$prefix/RESULT, field: Shutter$id.Position}   # old firmware
    state:
      - {topic: stat/$prefix/RESULT, field: Shutter$id.Direction, values: &way {1: opening, -1: closing, 0: stopped}}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Shutter$id.Direction, values: *way}
      - {topic: tele/$prefix/SENSOR, field: Shutter$id.Direction, values: *way}
      - {topic: tele/$prefix/RESULT, field: Shutter$id.Direction, values: *way}   # old firmware, from here on
      - {topic: stat/$prefix/RESULT, field: Shutter$id.direction, values: *way}
      - {topic: stat/$prefix/STATUS10, field: StatusSNS.Shutter$id.direction, values: *way}
      - {topic: tele/$prefix/SENSOR, field: Shutter$id.direction, values: *way}
      - {topic: tele/$prefix/RESULT, field: Shutter$id.direction, values: *way}
  send:
    open: {topic: cmnd/$prefix/ShutterOpen$id}
    close: {topic: cmnd/$prefix/ShutterClose$id}
    query:
      - &sensors {topic: cmnd/$prefix/Status, payload: 10}
      - {topic: cmnd/$prefix/ShutterOpenDuration$id}   # It only asks, and shows whether shutters are on.

relay:
  read:
    online: *online
    relay: &relay
      - {topic: stat/$prefix/RESULT, field: POWER$id, values: &power {ON: true, OFF: false}}
      - {topic: stat/$prefix/POWER$id}
      - {topic: stat/$prefix/RESULT, field: POWER, values: *power}   # A lone relay has no number.
      - {topic: stat/$prefix/POWER}
  send:
    open: &on {topic: cmnd/$prefix/POWER$id, payload: ON}
    close: &off {topic: cmnd/$prefix/POWER$id, payload: OFF}
    query: &query {topic: cmnd/$prefix/POWER$id}

pulse:
  read:
    online: *online
    relay: *relay
    setting:
      - {topic: stat/$prefix/RESULT, field: PulseTime$id.Set}
      - {topic: stat/$prefix/PULSETIME, field: PulseTime$id.Set}   # with `SetOption4 1`
  send:
    open:
      - {topic: cmnd/$prefix/PulseTime$id, payload: $pulse}
      - *on
    query:
      - {topic: cmnd/$prefix/PulseTime$id}
      - *query
    restore:
      - *off   # Setting PulseTime restarts or cancels the timer, so a pulse that is under way must end first.
      - {topic: cmnd/$prefix/PulseTime$id, payload: "{setting}"}

# Inputs need `SetOption114 1` and `SwitchMode 1`. They then follow the pin's level, so a reed to ground gives OFF.
contact:
  read:
    online: *online
    state:
      - {topic: stat/$prefix/RESULT, field: Switch$id.Action, values: &contact {OFF: $at_magnet, ON: $away}}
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

# ESPHome with its `mqtt:` component. Each section is a mapping: see docs/drivers/mqtt-mapping.md.
# States are retained, so there is nothing to query.
cover:
  read:
    online: &online {topic: $prefix/status}
    position: {topic: $prefix/cover/$id/position/state}
    state: {topic: $prefix/cover/$id/state}
  send:
    open: {topic: $prefix/cover/$id/command, payload: OPEN}
    close: {topic: $prefix/cover/$id/command, payload: CLOSE}

relay:
  read:
    online: *online
    relay: {topic: $prefix/switch/$id/state, values: {ON: true, OFF: false}}
  send:
    open: {topic: $prefix/switch/$id/command, payload: ON}
    close: {topic: $prefix/switch/$id/command, payload: OFF}

contact:
  read:
    online: *online
    state: {topic: $prefix/binary_sensor/$id/state, values: {ON: $away, OFF: $at_magnet}}

occupancy:
  read:
    online: *online
    occupancy: {topic: $prefix/binary_sensor/$id/state, values: {ON: $present, OFF: $absent}}

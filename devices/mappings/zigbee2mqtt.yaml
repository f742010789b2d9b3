# Zigbee2MQTT. Each section is a mapping: see docs/drivers/mqtt-mapping.md.
# For the endpoint l1, $suffix is _l1 and $subtopic is /l1. Without an endpoint, both are empty.
cover:
  listed: &listed {topic: $prefix/bridge/devices, field: friendly_name, name: $id}
  read:
    online: &online
      - {topic: $prefix/bridge/state, field: state}
      - {topic: $prefix/$id/availability, field: state}   # only if the bridge has availability switched on
      - {topic: $prefix/bridge/state}                     # 1.x sends the bare word
      - {topic: $prefix/$id/availability}
    position: {topic: $prefix/$id, field: position$suffix}
    state:
      topic: $prefix/$id
      field: state$suffix
      values: {OPEN: open, CLOSE: closed, CLOSED: closed, STOP: stopped, ON: stopped, OFF: stopped}
    motion:
      - topic: $prefix/$id
        field: moving$suffix
        values: &motion {
          UP: opening, opening: opening, open: opening, forward: opening, rising: opening,
          DOWN: closing, closing: closing, close: closing, backward: closing, back: closing, reverse: closing,
          declining: closing,
          STOP: stopped, stopped: stopped, pause: stopped, paused: stopped, idle: stopped, blocked: stopped,
          opened: stopped, closed: stopped, false: stopped, "": stopped,
          true: moving, moving: moving, running: moving,
        }
      - {topic: $prefix/$id, field: motor_state$suffix, values: *motion}
      - {topic: $prefix/$id, field: running$suffix, values: *motion}
  send:
    open: {topic: $prefix/$id$subtopic/set, payload: '{"state":"OPEN"}'}
    close: {topic: $prefix/$id$subtopic/set, payload: '{"state":"CLOSE"}'}
    query: {topic: $prefix/$id$subtopic/get, payload: '{"position":""}'}   # A cover cannot be asked for its state.

relay:
  listed: *listed
  read: &relay
    online: *online
    relay: {topic: $prefix/$id, field: state$suffix, values: {ON: true, OFF: false}}
  send:
    open: {topic: $prefix/$id$subtopic/set, payload: '{"state":"ON"}'}
    close: {topic: $prefix/$id$subtopic/set, payload: '{"state":"OFF"}'}
    query: &query {topic: $prefix/$id$subtopic/get, payload: '{"state":""}'}

pulse:
  listed: *listed
  read: *relay
  send:
    open: {topic: $prefix/$id$subtopic/set, payload: '{"state":"ON","on_time":$pulse}'}
    query: *query

# Sensors on batteries sleep, and cannot be asked.
contact:
  quiet: true
  listed: *listed
  read:
    online: *online
    state: {topic: $prefix/$id, field: contact$suffix, values: {true: $at_magnet, false: $away}}

occupancy:
  quiet: true
  listed: *listed
  read:
    online: *online
    occupancy:
      - {topic: $prefix/$id, field: occupancy$suffix, values: &presence {true: $present, false: $absent}}
      - {topic: $prefix/$id, field: presence$suffix, values: *presence}   # A radar also sees those who stand still.

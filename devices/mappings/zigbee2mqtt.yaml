# Zigbee2MQTT. Each section is a mapping: see docs/drivers/mqtt-mapping.md.
cover:
  read:
    online: &online
      - {topic: $prefix/bridge/state, field: state}
      - {topic: $prefix/$id/availability, field: state}   # only if the bridge has availability switched on
      - {topic: $prefix/bridge/state}                     # 1.x sends the bare word
      - {topic: $prefix/$id/availability}
    position: {topic: $prefix/$id, field: position}
    state:
      - {topic: $prefix/$id, field: state, values: {OPEN: open, CLOSE: closed, STOP: stopped}}
      - {topic: $prefix/$id, field: moving, values: {UP: opening, DOWN: closing, STOP: stopped}}
  send:
    open: {topic: $prefix/$id/set, payload: '{"state":"OPEN"}'}
    close: {topic: $prefix/$id/set, payload: '{"state":"CLOSE"}'}
    query: &query {topic: $prefix/$id/get, payload: '{"state":""}'}

relay:
  read: &relay
    online: *online
    relay: {topic: $prefix/$id, field: state, values: {ON: true, OFF: false}}
  send:
    open: {topic: $prefix/$id/set, payload: '{"state":"ON"}'}
    close: {topic: $prefix/$id/set, payload: '{"state":"OFF"}'}
    query: *query

pulse:
  read: *relay
  send:
    open: {topic: $prefix/$id/set, payload: '{"state":"ON","on_time":$pulse}'}
    query: *query

# Sensors on batteries sleep, and cannot be asked.
contact:
  quiet: true
  read:
    online: *online
    state: {topic: $prefix/$id, field: contact, values: {true: $closed, false: $open}}

occupancy:
  quiet: true
  read:
    online: *online
    occupancy: {topic: $prefix/$id, field: occupancy, values: {true: $present, false: $absent}}

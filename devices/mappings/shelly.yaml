# Shelly Gen2 and later, by RPC over MQTT. Each section is a mapping: see docs/drivers/mqtt-mapping.md.
# A request is answered on SRC/rpc. Notifications hold only what has changed.
cover:
  poll_while_moving: 250ms   # It notifies no position until it stops.
  read:
    online: &online {topic: $prefix/online, values: {true: true, false: false}}
    error: &error {topic: $prefix/hil/rpc, field: error.message}
    position:
      - {topic: $prefix/events/rpc, field: "params.cover:$id.current_pos"}
      - {topic: $prefix/hil/rpc, field: "result.cover:$id.current_pos"}
      - {topic: "$prefix/status/cover:$id", field: current_pos}
    state:
      - topic: $prefix/events/rpc
        field: "params.cover:$id.state"
        values: &states
          {open: open, closed: closed, opening: opening, closing: closing, stopped: stopped, calibrating: unknown}
      - {topic: $prefix/hil/rpc, field: "result.cover:$id.state", values: *states}
      - {topic: "$prefix/status/cover:$id", field: state, values: *states}
  send:
    open: {topic: $prefix/rpc, payload: '{"id":1,"src":"$prefix/hil","method":"Cover.Open","params":{"id":$id}}'}
    close: {topic: $prefix/rpc, payload: '{"id":2,"src":"$prefix/hil","method":"Cover.Close","params":{"id":$id}}'}
    query: &query {topic: $prefix/rpc, payload: '{"id":3,"src":"$prefix/hil","method":"Shelly.GetStatus"}'}

relay:
  read: &relay
    online: *online
    error: *error
    relay:
      - {topic: $prefix/events/rpc, field: "params.switch:$id.output"}
      - {topic: $prefix/hil/rpc, field: "result.switch:$id.output"}
      - {topic: "$prefix/status/switch:$id", field: output}
  send:
    open:
      topic: $prefix/rpc
      payload: '{"id":1,"src":"$prefix/hil","method":"Switch.Set","params":{"id":$id,"on":true}}'
    close:
      topic: $prefix/rpc
      payload: '{"id":2,"src":"$prefix/hil","method":"Switch.Set","params":{"id":$id,"on":false}}'
    query: *query

pulse:
  read: *relay
  send:
    open:
      topic: $prefix/rpc
      payload: '{"id":1,"src":"$prefix/hil","method":"Switch.Set","params":{"id":$id,"on":true,"toggle_after":$pulse}}'
    query: *query

contact:
  read:
    online: *online
    error: *error
    state:
      - {topic: $prefix/events/rpc, field: "params.input:$id.state", values: &contact {true: $at_magnet, false: $away}}
      - {topic: $prefix/hil/rpc, field: "result.input:$id.state", values: *contact}
      - {topic: "$prefix/status/input:$id", field: state, values: *contact}
  send:
    query: *query

occupancy:
  read:
    online: *online
    error: *error
    occupancy:
      - {topic: $prefix/events/rpc, field: "params.input:$id.state", values: &motion {true: $present, false: $absent}}
      - {topic: $prefix/hil/rpc, field: "result.input:$id.state", values: *motion}
      - {topic: "$prefix/status/input:$id", field: state, values: *motion}
  send:
    query: *query

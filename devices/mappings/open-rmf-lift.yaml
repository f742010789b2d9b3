# Open-RMF's LiftState and LiftRequest as JSON, for the driver mqtt-lift.
# Params: `name` is the lift_name, and `states` and `requests` are the two topics.
only: {lift_name: $name}
read:
  floor: {topic: $states, field: current_floor}
  destination: {topic: $states, field: destination_floor}
  door: {topic: $states, field: door_state, values: {0: closed, 1: moving, 2: open}}
  motion: {topic: $states, field: motion_state, values: {0: stopped, 1: up, 2: down}}
  mode: {topic: $states, field: current_mode, values: {1: human, 2: agv, 3: fire, 4: offline, 5: emergency}}
  session: {topic: $states, field: session_id}
send:
  go:
    topic: $requests
    payload: >-
      {"lift_name": "$name", "request_time": {"sec": {time}, "nanosec": 0}, "session_id": "{session}",
      "request_type": 1, "destination_floor": "{floor}", "door_state": 2}
  release:
    topic: $requests
    payload: >-
      {"lift_name": "$name", "request_time": {"sec": {time}, "nanosec": 0}, "session_id": "{session}",
      "request_type": 0, "destination_floor": "{floor}", "door_state": 0}

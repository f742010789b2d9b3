# fleet_server.py is the dispatcher of fleet.yaml.
programs:
  server: {command: [python, fleet_server.py, $HIL_BROKER_HOST, $HIL_BROKER_PORT]}

outside:
  dispatcher:
    online: {topic: acme/server, values: {UP: true, DOWN: false}}
    names: {west-courier: AMR-01, east-courier: AMR-02}
    send:
      robot-status:
        topic: acme/amr/$agent/telemetry
        fields:
          pose.x: {field: spot.east, unit: mm, decimals: 0}
          pose.y: {field: spot.north, unit: mm, decimals: 0}
          pose.heading: {field: spot.yaw, unit: deg, decimals: 1}
          activity: {field: mode, values: {idle: READY, moving: BUSY, waiting: BUSY, riding: BUSY, stopped: FAULT}}
          order.id: mission.ref
          order.state: {field: mission.phase, values: {none: NONE, active: RUNNING, arrived: DONE, cancelled: ABORTED}}
      delivery:
        topic: acme/tickets/new
        when: {status: requested}
        fields:
          id: ref
          pickup.0: {field: from.east, unit: mm}
          pickup.1: {field: from.north, unit: mm}
          dropoff.0: {field: to.east, unit: mm}
          dropoff.1: {field: to.north, unit: mm}
    read:
      robot-order:
        topic: acme/amr/$agent/cmd
        when: {verb: TRANSPORT}
        fields:
          id: mission.ref
          route.*.x: {field: mission.via.*.east, unit: mm}
          route.*.y: {field: mission.via.*.north, unit: mm}
          target.x: {field: mission.end.east, unit: mm}
          target.y: {field: mission.end.north, unit: mm}
      delivery:
        topic: acme/tickets/progress
        fields:
          id: ref
          status: {field: phase, values: {QUEUED: accepted, CLOSED: completed}}

# The same fleet_server.py is the dispatcher of ../delivery.yaml, whose couriers have minds and are seen by a camera.
programs:
  server: {command: [python, fleet_server.py, $HIL_BROKER_HOST, $HIL_BROKER_PORT]}

outside:
  dispatcher:
    online: {topic: acme/server, values: {UP: true, DOWN: false}}
    send:
      courier:
        topic: acme/amr/$agent/telemetry
        fields:
          free: {field: mode, values: {true: READY, false: BUSY}}
      detections:
        topic: acme/tracking
        fields:
          objects.*.id: tracks.*.tag
          objects.*.x: {field: tracks.*.spot.east, unit: mm}
          objects.*.y: {field: tracks.*.spot.north, unit: mm}
      delivery:
        - topic: acme/tickets/new
          when: {status: requested}
          fields:
            id: ref
            pickup.0: {field: from.east, unit: mm}
            pickup.1: {field: from.north, unit: mm}
            dropoff.0: {field: to.east, unit: mm}
            dropoff.1: {field: to.north, unit: mm}
        - topic: acme/amr/$agent/telemetry
          when: {status: completed}
          fields: {id: mission.ref}
          constants: {mission.phase: DONE}
    read:
      delivery:
        - topic: acme/amr/$agent/cmd
          when: {verb: TRANSPORT}
          fields:
            id: mission.ref
            pickup.0: {field: mission.via.0.east, unit: mm}
            pickup.1: {field: mission.via.0.north, unit: mm}
            dropoff.0: {field: mission.end.east, unit: mm}
            dropoff.1: {field: mission.end.north, unit: mm}
          constants: {status: assigned, pickup.2: 0, dropoff.2: 0}
        - topic: acme/tickets/progress
          when: {phase: QUEUED}
          fields: {id: ref}
          constants: {status: accepted}

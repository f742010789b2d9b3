devices:
  rover: {driver: ros2, domain: 7, localhost: true, namespace: /rover, pose_frame: map, forward: {scan: scan_merged}}
  entrance:
    - {driver: shelly, prefix: lab-door, relay: 0, pulse: 500ms}
    - {driver: shelly, prefix: lab-door, contact: 1, door_end: open}

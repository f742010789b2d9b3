programs:
  controller: {command: [python, release_controller.py]}
devices:
  rover:
    driver: mqtt-robot
    role: controller
    state_topic: rover/state
    command_topic: rover/cmd
    forward: {scan: rover/scan}
    lockstep: true
    period: 200ms

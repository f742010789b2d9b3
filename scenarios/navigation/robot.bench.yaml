# The same program drives a real base, through the safety gate. Its scan shows the simulated hall and people.
#   hil run test_hall.yaml --bench robot.bench.yaml --arm
#   hil run test_hall.yaml --bench robot.bench.yaml --fake --clock lockstep    # without the base
programs:
  nav: {command: [python, navigate.py, 11, 3]}

devices:
  cart:
    - driver: mqtt-robot
      role: controller
      state_topic: cart/state
      command_topic: cart/cmd
      forward: {scan: cart/scan}
      lockstep: true
      period: 100ms

    - driver: hil-base
      port: /dev/ttyUSB0
      wheel_radius: 0.033
      track: 0.30
      ticks_per_rev: 1920

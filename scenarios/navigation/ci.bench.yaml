# navigate.py drives the simulated cart, in lockstep: hil run test_hall.yaml --bench ci.bench.yaml
programs:
  nav: {command: [python, navigate.py, 11, 3]}

devices:
  cart:
    driver: mqtt-robot
    role: controller
    state_topic: cart/state
    command_topic: cart/cmd
    forward: {scan: cart/scan}
    lockstep: true
    period: 100ms

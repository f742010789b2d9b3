# The controller gets the simulated body's state, and answers with speeds. Its fake (--fake) drives straight ahead.
broker: mqtt://127.0.0.1:1883

devices:
  rover:
    driver: mqtt-robot
    role: controller
    state_topic: lab/rover/state
    command_topic: lab/rover/cmd

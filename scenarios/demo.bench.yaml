# The demonstration's wiring. With --fake, this port is never opened: a fake answers on a pseudo-terminal instead.
broker: managed

devices:
  courier:
    driver: arduino-diffdrive
    port: /dev/ttyUSB0
    wheel_radius: 0.033
    track: 0.30
    ticks_per_rev: 1920
    limits: {speed: 0.7}

  entrance:
    driver: esphome-cover
    prefix: demo-door
    cover: slider

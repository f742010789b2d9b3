# The leader of led-flock.yaml, as an Arduino base on USB.
broker: managed

devices:
  leader:
    driver: arduino-diffdrive
    port: /dev/ttyUSB0
    wheel_radius: 0.033
    track: 0.30
    ticks_per_rev: 1920
    limits: {speed: 0.5}

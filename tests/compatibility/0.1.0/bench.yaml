broker: mqtt://127.0.0.1:1883    # or "managed"

devices:
  rover:
    driver: arduino-diffdrive
    port: /dev/ttyUSB0
    wheel_radius: 0.033
    track: 0.30
    ticks_per_rev: 1920
    limits: {speed: 0.4}

  entrance:
    driver: esphome-cover
    prefix: lab-door
    cover: slider

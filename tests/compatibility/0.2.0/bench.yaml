broker: mqtt://127.0.0.1:1883

devices:
  rover:
    driver: arduino-diffdrive
    port: /dev/ttyUSB0
    wheel_radius: 0.033
    track: 0.30
    ticks_per_rev: 1920
    estimator: adaptive
    limits: {speed: 0.4, reaction: 0.4s}

  entrance:
    driver: esphome-cover
    prefix: lab-door
    cover: slider
    jammed_after: 5s

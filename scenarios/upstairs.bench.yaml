# The courier of upstairs.yaml is a base with wheel encoders. Try it with --fake.
devices:
  courier:
    driver: hil-base
    port: /dev/ttyACM0
    wheel_radius: 0.033
    track: 0.30
    ticks_per_rev: 1920

# Which agents are devices, and how they are wired. With --hil-fake or --fake, a fake stands in for each of them.
# To drive your own robot, put in its driver and its port; `hil doctor` lists the ports.
devices:
  courier:
    driver: arduino-diffdrive
    port: /dev/serial/by-id/your-robot
    wheel_radius: 0.033
    track: 0.30
    ticks_per_rev: 1920
    limits: {speed: 0.5}

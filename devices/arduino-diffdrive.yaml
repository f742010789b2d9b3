# A wheeled base whose board runs ros_arduino_bridge. Manual: docs/drivers/arduino-diffdrive.md
#
# Line:    57600 baud, 8N1, text without checksums. Opening the port resets many boards, which takes about 2 s.
# Gives:   odometry, polled about 30 times a second.
# Safety:  if the machine or the cable fails, the wheels turn for another 2 s.
devices:
  rover:
    driver: arduino-diffdrive
    port: /dev/ttyUSB0
    # The board knows none of these three. Measure your own.
    wheel_radius: 0.033
    track: 0.30            # between the wheels
    ticks_per_rev: 1920    # per turn of a wheel, after any gearbox
    limits: {speed: 0.4}

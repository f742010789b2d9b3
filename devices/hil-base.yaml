# A wheeled base that runs firmware/hil_base. Manual: docs/drivers/firmware.md
#
# Line:    57600 baud, 8N1.
# Gives:   odometry every 20 ms, with the board's time.
# Safety:  if the host dies, the board turns the motors off within 250 ms.
devices:
  rover:
    driver: hil-base
    port: /dev/ttyUSB0
    wheel_radius: 0.033
    track: 0.30            # between the wheels
    ticks_per_rev: 1920    # every edge of both encoder channels counts
    limits: {speed: 0.4}

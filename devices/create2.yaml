# An iRobot Create 2, or a Roomba of the 600 series. Manual: docs/drivers/create2.md
#
# Line:    115200 baud, 8N1, on the mini-DIN socket.
# Body:    0.17 m in radius. Wheel speeds reach 0.5 m/s, in steps of about 0.03 m/s.
# Gives:   odometry every 15 ms, wrong while the robot is pushed by hand.
# Safety:  if the machine or the cable fails, expect it to DRIVE ON at its last speed, until a cliff or a lift.
devices:
  rover:
    driver: create2
    port: /dev/ttyUSB0
    wheel_radius: 0.036    # iRobot's figures; change them to calibrate the odometry
    track: 0.235
    limits: {speed: 0.3}

# A Slamtec RPLIDAR. Manual: docs/drivers/rplidar.md
#
# Line:    8N1. A1 and A2M8: 115200 baud. A2M7, A2M12, A3 and S1: 256000. C1: 460800. S2 and S3: 1000000.
# Gives:   one scan per revolution, in the standard mode.
# Safety:  its head spins as soon as the port is open, armed or not, and may go on if the host dies.
devices:
  rover:
    driver: rplidar
    port: /dev/ttyUSB0
    baud: 115200
    motor_pwm: 660    # 1 to 1023, for an A2 or A3
    motor_rpm: 600    # for the S series
    mount: [0, 0, 0]  # its zero points opposite to the x axis of ROS's `laser` frame

# A robot that runs ROS 2. It needs the extra `ros2`, and no ROS installation. Manual: docs/ros2.md
#
# Gives:   nav_msgs/Odometry on odom, and sensor_msgs/LaserScan on scan if it has a lidar.
# Takes:   Twist or TwistStamped on cmd_vel, whichever it listens for.
# Safety:  if the network is lost, only the base's own timeout stops it.
devices:
  rover:
    driver: ros2
    domain: 0
    namespace: /
    limits: {speed: 0.4}

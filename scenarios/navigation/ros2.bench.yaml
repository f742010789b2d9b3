# A ROS 2 node drives the simulated cart, in lockstep, on a private domain. `python3` must have rclpy.
#   hil run test_hall.yaml --bench ros2.bench.yaml
programs:
  nav: {command: "python3 navigate_ros2.py --ros-args -p use_sim_time:=true"}

devices:
  cart:
    driver: ros2
    role: controller
    forward: {scan: scan}
    goal_topic: goal_pose
    lockstep: true
    period: 100ms

# The robot is only tracked, and is sent what its virtual detector sees. To try it without a robot:
#   python self_driving_robot.py 1883 &
#   hil run self-driving.yaml --bench self-driving.bench.yaml
broker: mqtt://127.0.0.1:1883

devices:
  rover:
    driver: mqtt-robot
    state_topic: lab/rover/state
    command_topic: lab/rover/cmd
    commanded: false
    forward: {detections: lab/rover/detections}

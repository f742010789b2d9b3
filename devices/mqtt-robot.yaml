# Any robot that speaks JSON over MQTT. Manual: docs/drivers/mqtt-robot.md
#
# Gives:   {"x": 1.0, "y": 2.0, "heading": 0.3} in world coordinates, whenever it likes.
# Takes:   {"v": 0.4, "w": 0.1, "ttl": 0.3, "seq": 17}
# Safety:  if the broker is lost, only the robot's own handling of `ttl` stops it.
devices:
  rover:
    driver: mqtt-robot
    state_topic: lab/rover/state
    command_topic: lab/rover/cmd
    limits: {speed: 0.4}

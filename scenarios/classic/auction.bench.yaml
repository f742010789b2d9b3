# The couriers of auction.yaml, as robots that speak JSON over MQTT. Their radio stays simulated.
broker: managed

devices:
  west: {driver: mqtt-robot, state_topic: lab/west/state, command_topic: lab/west/cmd}
  middle: {driver: mqtt-robot, state_topic: lab/middle/state, command_topic: lab/middle/cmd}
  east: {driver: mqtt-robot, state_topic: lab/east/state, command_topic: lab/east/cmd}

# The slow vehicle of queue.yaml, as any robot that speaks JSON over MQTT.
broker: managed

devices:
  tractor: {driver: mqtt-robot, state_topic: lab/tractor/state, command_topic: lab/tractor/cmd}

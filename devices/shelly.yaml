# A Shelly relay (Gen2 or later) on a door's push button, with a contact on its input. Manual: docs/drivers/shelly.md.
# Topics: mappings/shelly.yaml
#
# Before:  enable MQTT with RPC, and detach the input from the relay. State the door's `opens_in` in the scenario.
# Safety:  the device ends the pulse by itself, even if the host dies.
devices:
  entrance:
    - {driver: shelly, prefix: shellyplus1-lab, relay: 0, pulse: 500ms}
    - {driver: shelly, prefix: shellyplus1-lab, contact: 0}

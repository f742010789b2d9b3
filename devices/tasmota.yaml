# A Tasmota relay on a door's push button, with a contact on its input. Manual: docs/drivers/tasmota.md.
# Topics: mappings/tasmota.yaml
#
# Before:  `SetOption114 1` and `SwitchMode1 1`, so that the input is reported and does not work the relay.
#          Wire the reed switch to ground. State the door's `opens_in` in the scenario.
# Safety:  the device ends the pulse by itself, even if the host dies.
devices:
  entrance:
    - {driver: tasmota, prefix: lab-door, relay: 1, pulse: 500ms}
    - {driver: tasmota, prefix: lab-door, contact: 1}

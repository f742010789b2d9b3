# A Zigbee relay on a door's push button, and a magnetic contact. Manual: docs/drivers/zigbee2mqtt.md.
# Topics: mappings/zigbee2mqtt.yaml
#
# Before:  switch on the bridge's availability feature, and set `retain: true` for the contact.
#          State the door's `opens_in` in the scenario.
# Safety:  not every relay honours a pulse. Try yours before you wire it to a door.
devices:
  entrance:
    - {driver: zigbee2mqtt, relay: door-button, pulse: 1s}
    - {driver: zigbee2mqtt, contact: door-magnet}

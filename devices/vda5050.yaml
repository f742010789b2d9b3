# A real VDA 5050 vehicle, with the testbed as its master control. See docs/drivers/vda5050.md.
broker: mqtt://127.0.0.1:1883

devices:
  rover:
    driver: vda5050
    manufacturer: lab         # Its topics are PREFIX/MANUFACTURER/SERIAL_NUMBER/order, and so on.
    serial_number: a1
    prefix: uagv/v2
    version: 2.0              # or 2.1
    spelling: []              # [instantActions] for NVIDIA Isaac's client and vda-5050-lib
    map_id: map               # as in its agvPosition
    release: 1.0              # metres: how far it drives on if the host or the broker dies
    limits: {speed: 0.5}      # the maxSpeed of every edge, unless the scenario's max_speed is less

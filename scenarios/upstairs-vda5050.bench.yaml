# The courier of upstairs.yaml is a VDA 5050 vehicle, with a map of each floor. Try it with --fake.
broker: mqtt://127.0.0.1:1883

devices:
  courier:
    driver: vda5050
    manufacturer: lab
    serial_number: a1
    limits: {speed: 0.8}
    maps:
      ground: {id: hall, frame: [3, 3.8, 0]}       # where each map has its origin in the world
      first: {id: offices, frame: [8, 0, 1.5708]}

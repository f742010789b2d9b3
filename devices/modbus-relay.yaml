# A Waveshare Modbus RTU relay board with inputs, on a door. Manual: docs/drivers/modbus-relay.md
#
# Line:    9600 baud, 8N1, RS-485, unit 1. A board that keeps to Modbus's 8E1 needs `parity: even`.
# Before:  state the door's `opens_in` in the scenario, or wire an `open_contact`.
# Safety:  the board ends a pulse by itself. Without `pulse`, the relay STAYS ON if the host dies.
devices:
  entrance:
    driver: modbus-relay
    port: /dev/ttyUSB0
    relay: 1        # wired across the door's push button
    pulse: 700ms
    contact: 1      # the input that is on while the door is shut

# A door between two end switches that runs firmware/hil_door. Manual: docs/drivers/firmware.md
#
# Line:    57600 baud, 8N1.
# Gives:   its state every 50 ms. It is passable only while it presses the switch at the open end.
# Safety:  if the host dies, the door halts where it is within 250 ms.
#          A safety edge on D4 reverses it. Without one, join D4 to ground.
devices:
  entrance:
    driver: hil-door
    port: /dev/ttyUSB1

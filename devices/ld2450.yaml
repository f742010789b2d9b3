# A Hi-Link LD2450 radar. Manual: docs/drivers/ld2450.md
#
# Line:    256000 baud, which not every adapter manages; 8N1; 3.3 V logic.
# Gives:   up to three people, ten times a second, within 6 m and 60 degrees to either side.
# Before:  stand the board on its short edge, with the antenna patches at the top.
devices:
  visitors:    # an entry of kind pedestrian
    driver: ld2450
    port: /dev/ttyUSB0
    mirror: true    # false if someone on the radar's left shows up on its right

# Any satellite receiver that speaks NMEA 0183. Manual: docs/drivers/nmea.md
#
# Line:    8N1, at a rate that depends on the receiver: 4800 on old ones, 9600 to 115200 on others.
# Gives:   a position and its accuracy from GGA, GNS or RMC; a velocity from RMC or VTG; a heading from HDT or THS.
#          Nothing is written to it.
# Before:  let it find a fix, which can take minutes from cold.
devices:
  rover:
    driver: nmea
    port: /dev/ttyACM0
    baud: 9600
    origin: [51.4779, -0.0015]    # degrees north and east of the world's (0, 0); needed before arming
    stale_after: 2.5s             # suits one fix a second; shorten it for a faster receiver

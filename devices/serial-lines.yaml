# A robot with firmware of your own, which speaks in lines of JSON. Manual: docs/drivers/serial-lines.md
#
# Gives:   {"x": 1.0, "y": 2.0, "th": 0.3, "ms": 5120}
# Safety:  if the machine or the cable fails, only the firmware's own handling of `ttl` stops it.
devices:
  rover:
    driver: serial-lines
    port: /dev/ttyUSB0
    read: {x: x, y: y, heading: th, t: ms}
    scale: {t: 0.001}
    odometry: true         # false if x and y are a place in the world
    send:
      drive: '{"v": $v, "w": $w, "ttl": $ttl}'
    limits: {speed: 0.4}

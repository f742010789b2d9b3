#!/bin/sh
# A controller with no Python in it. It drives straight ahead.
port=${HIL_BROKER##*:}
mosquitto_sub -p "$port" --nodelay -t cart/state |
    sed -u 's/.*"step": *\([0-9]*\).*/{"step": \1, "v": 0.4, "w": 0.0}/' |
    mosquitto_pub -p "$port" --nodelay -t cart/cmd -l

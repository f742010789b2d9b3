"""How long a driver keeps silent so that an Arduino's bootloader starts the sketch.

Opening the port resets many boards. A Mega 2560's bootloader then waits about 1 s for a byte. If one comes, it starts
the sketch only after about 7 s without another (ArduinoCore-avr, stk500boot.c).
"""

SILENCE_AFTER_OPENING = 2.3  # seconds; the slowest bootloaders need 2
SILENCE_AFTER_FAILURE = 8.0
STARTUP_TIME = SILENCE_AFTER_OPENING + SILENCE_AFTER_FAILURE + 2.0

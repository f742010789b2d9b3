"""How long a driver must send nothing, so that an Arduino's bootloader starts the sketch.

Opening the port resets many boards. A Mega 2560's bootloader then waits about 1 s for a byte. If a byte comes, the
bootloader starts the sketch only after about 7 s without input (ArduinoCore-avr, stk500boot.c).
"""

SILENCE_AFTER_OPENING = 2.3  # seconds; the slowest bootloaders need 2
SILENCE_AFTER_FAILURE = 8.0
STARTUP_TIME = SILENCE_AFTER_OPENING + SILENCE_AFTER_FAILURE + 2.0

"""AVR firmware under simavr, as the fake of a serial device."""

"""A satellite receiver that speaks NMEA 0183."""

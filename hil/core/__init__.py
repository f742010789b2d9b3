"""Time, messages, tracks, geometry and the step. Nothing here does I/O or reads a clock."""

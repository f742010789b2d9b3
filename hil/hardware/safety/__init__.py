"""The code between a mind and a motor: the gate, its limiters, and the checks that can refuse a command."""

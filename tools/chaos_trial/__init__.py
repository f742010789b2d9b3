"""The parts of tools/chaos.py. They treat `hil` as a black box, and import nothing from it."""

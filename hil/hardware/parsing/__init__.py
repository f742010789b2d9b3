"""Turns a device's bytes into lines, packets and values, and reads the mappings that describe them."""

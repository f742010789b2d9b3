"""Geometry on the plane, and indexes of the world's walls and bodies."""

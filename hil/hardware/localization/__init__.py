"""Turns what devices report into the poses and velocities of bodies in the world."""

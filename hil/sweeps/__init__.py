"""Sweeps: which runs to make, where they run, and the file that keeps their results."""

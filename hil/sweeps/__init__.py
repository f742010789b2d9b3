"""Experiments over many runs: which to make, where they run, and the file that keeps their rows."""

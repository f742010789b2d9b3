"""What the rows of a sweep say: rates, distributions, sensitivity, and how two sweeps differ."""

"""Statistics of a sweep's rows: rates, distributions, sensitivity, and how two sweeps differ."""

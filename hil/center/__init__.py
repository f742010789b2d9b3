"""The center controller: the conductor, which runs the run, and the gateway between subnets."""

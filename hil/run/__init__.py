"""Scenario and bench files, hosts and their clocks, and the launch of a run."""

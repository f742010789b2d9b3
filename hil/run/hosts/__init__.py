"""The processes that take part in a run: those that step agents, and those that hold devices."""

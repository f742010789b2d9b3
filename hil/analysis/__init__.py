"""Checks, the verdict and reports, for a live run or for a recording alike.

`timeline` cuts a run into windows of time. `judge` gives each window to the checks. `verdict` decides the verdict from
the outcomes of the checks and from the run's problems.
"""

"""Checks, and the judge that applies them to a live run or to a recording alike."""

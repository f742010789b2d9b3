"""Recordings: one MCAP file per run."""

"""Readers for the map formats of other tools."""

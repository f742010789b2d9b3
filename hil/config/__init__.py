"""Reads the files that users write: scenarios, benches and maps."""

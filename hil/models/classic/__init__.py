"""Textbook models with known results. They use the same interface and engine as all other models."""

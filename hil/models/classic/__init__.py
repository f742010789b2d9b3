"""Textbook models with known answers, on the same interface and engine as any other."""

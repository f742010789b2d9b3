"""Loads the user's classes, and reports where their code fails or hangs."""

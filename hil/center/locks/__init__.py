"""Keeps two users from driving the same device, on one machine and across machines."""

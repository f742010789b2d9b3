"""Fakes of devices. Each fake uses the real device's protocol, and moves a simulated body."""

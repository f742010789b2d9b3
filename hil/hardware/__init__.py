"""Real devices: drivers, the links that they speak over, their fakes, and the safety gate."""

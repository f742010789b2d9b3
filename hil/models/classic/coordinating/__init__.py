"""Ways for minds to act together. All hold up when messages are lost, late, repeated or out of order.

Each part is a dataclass to keep in the mind's `State`. Its `step` takes the `Link` of that step, and must be called in
every step, as a link holds only what has just arrived. The parts trust each other to follow the protocol.
"""

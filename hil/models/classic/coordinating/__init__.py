"""Protocols with which minds coordinate. They all work when messages are lost, late, repeated or out of order.

Each part is a dataclass to keep in the mind's `State`. Its `step` takes the `Link` of that step, and must be called in
every step, because a link holds only the messages that have just arrived. The parts trust each other to follow the
protocol.
"""

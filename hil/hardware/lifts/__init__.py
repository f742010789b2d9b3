"""Real lifts: where each car is, what the other agents are told of it, and when it may be told to move."""

"""Real doors: how far each is open, what its devices are told, and what became of each request."""

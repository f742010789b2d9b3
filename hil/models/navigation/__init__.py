"""Finds and follows the way to a goal: round walls, through doors and by lift."""

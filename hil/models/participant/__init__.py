"""A participant: a pedestrian whom a person steers."""

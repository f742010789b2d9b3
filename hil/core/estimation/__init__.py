"""What an agent knows of its neighbours, and its estimate of where they are now."""

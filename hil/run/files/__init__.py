"""The files that users write, from their text to a resolved scenario and a bench."""

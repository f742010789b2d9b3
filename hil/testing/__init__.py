"""The pytest plugin. Every pytest run loads `plugin`, which imports the rest only when a test needs it."""

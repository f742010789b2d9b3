"""The command line and the displays."""

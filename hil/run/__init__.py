"""The Python interface to a live run: `hil.Run`, `hil.connect` and `hil.Client`."""

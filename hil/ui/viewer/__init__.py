"""A run in 3D, in a browser. It needs the extra `view`."""

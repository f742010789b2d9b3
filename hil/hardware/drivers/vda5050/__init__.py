"""VDA 5050, versions 2.0 and 2.1, from both ends: https://github.com/VDA5050/VDA5050."""

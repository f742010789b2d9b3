"""Reports: single HTML files that need no network.

`page` and `charts` serve any report. `collect` reads a recording, and `run` writes its report.
"""

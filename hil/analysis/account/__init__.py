"""One account of each failure of a run. The terminal, pytest, the dashboard, the report and the viewer all show it."""

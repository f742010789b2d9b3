"""Reports: single HTML files that need no network. `page` and `charts` serve any report; `run` writes that of a run."""

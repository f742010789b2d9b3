"""One module per command. Each imports the heavy parts only when it runs, which keeps `hil --help` quick."""

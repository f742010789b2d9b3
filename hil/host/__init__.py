"""A host: a process that steps agents or holds devices."""

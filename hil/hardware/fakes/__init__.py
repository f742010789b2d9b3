"""Wire-level fakes: each speaks the protocol of a device, and moves a simulated body."""

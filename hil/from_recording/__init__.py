"""What starts from a recording: rerun, resume, recheck and replay."""

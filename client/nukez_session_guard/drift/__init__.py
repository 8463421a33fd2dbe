"""The statistics of drift: pure functions of session counts, with no I/O."""

"""Checking receipts. docs/reference/verifying.md numbers the steps, and the code carries the same numbers."""

"""Counting: an agent's events go in, and a snapshot comes out."""

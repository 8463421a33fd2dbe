"""Setting a machine up, and taking that back."""

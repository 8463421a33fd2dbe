"""The user's key, and signing with it."""

"""Reading coding agents' sessions. No code outside this folder knows an agent by name."""

"""Following a live session: judging it, signing it, and sending what was signed."""

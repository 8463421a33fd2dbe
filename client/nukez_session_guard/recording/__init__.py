"""Following a live session: judging it, signing it, and sending what was signed.

A `Follower` decides when one session is judged and signed, and an `Uplink` talks to the service. `guard`
feeds a follower with events. `watching`, `run` and the hooks' worker feed one from a transcript,
through `feed`.
"""

"""Agents' hooks. A hook is only a trigger: it leaves a note, and a worker reads the transcript.

`entry`, `replies`, `statusline`, `mailbox` and `launch` run on every tool call, so they import next to
nothing. What differs between agents is in `agents`.
"""

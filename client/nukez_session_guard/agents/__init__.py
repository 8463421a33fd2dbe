"""Reading coding agents' sessions. No code outside this folder knows an agent by name.

`protocol` says what an agent's reader provides, and `registry` lists the readers. `discovery` finds their
sessions, and `reading` counts one from where the last read stopped.

Nothing is imported here, so that a hook can load one agent's module without paying for all the readers.
"""

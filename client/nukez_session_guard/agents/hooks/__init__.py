"""The second, optional side of an agent: the hooks through which it tells us that a session has moved on.

An agent that has them adds two modules to its folder:

- `payloads`, whose `PAYLOAD` reads what a hook is given and words the reply. It is loaded on every tool call.
- `hooks`, whose `HOOKS` installs, inspects and removes them.

Nothing is imported here, so that a hook pays only for `payloads`.
"""

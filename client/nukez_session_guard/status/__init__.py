"""The state of a project, and of the hooks that record it."""

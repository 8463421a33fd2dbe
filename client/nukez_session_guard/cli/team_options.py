"""The team options, until `open` takes them from `options` as the other commands do."""

from .options import TeamNameOption, TeamOption

__all__ = ["TeamNameOption", "TeamOption"]

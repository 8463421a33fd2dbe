"""Which of a session's snapshots stands for it. SQL and JavaScript that pick one must mirror this."""

from .rates import Counts

Progress = tuple[int, float]


def progress(snapshot: Counts) -> Progress:
    """How far a session had come. The furthest snapshot has the greatest; a tie goes to the later entry."""
    return snapshot.get("total_tool_calls"), float(snapshot.get("timestamp"))

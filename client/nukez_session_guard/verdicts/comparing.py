"""The changes of model and version in this machine's history, and the news of one."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from nukez_analysis.comparison import METHOD, Change, find_changes
from nukez_analysis.dates import is_ahead
from nukez_analysis.models import same_model
from nukez_analysis.session import Session

from ..home.installation import version
from ..home.settings import Settings
from ..sessions import catalog
from .memos import Memo

_SESSIONS_SEARCHED = 200  # so that looking for news costs the same with any history
_NEWS_FOR_SESSIONS = 100  # after these, the new model is simply the model


def changes_among(home: Path, sessions: Sequence[Session]) -> list[Change]:
    """As `find_changes`, whose answer is kept for as long as the sessions stay the same."""
    # A signed verdict may hold anything, and no comparison looks at it.
    snapshots = [(each.with_verdict(None) if each.snapshot.drift else each).snapshot for each in sessions]
    digest = hashlib.sha256(msgspec.msgpack.encode(snapshots)).hexdigest()
    memo = Memo(home, "changes", (version(), METHOD, digest))
    if (changes := memo.load(msgspec.msgpack.Decoder(list[Change]).decode)) is None:
        memo.save(changes := find_changes(sessions))
    return changes


class ModelNews(Struct, frozen=True):
    """What a project's latest change of model did. It is no alarm."""

    project: str
    change: Change

    @property
    def name(self) -> str:
        """The same for one change in every project, so that it can be told once."""
        return f"model {self.change.agent} {self.change.before} {self.change.after}"

    @property
    def differs(self) -> bool:
        return self.change.made_a_difference

    @property
    def message(self) -> str:
        comparison = self.change.comparison
        found = f"What differs: {comparison.differences}." if self.differs else "Nothing clearly differs."
        return (
            f"In {self.project}, the model changed from {self.change.title}. {found} "
            f"This is no alarm. More: {comparison.command([self.project])}"
        )

    def to_dict(self) -> dict[str, Any]:
        return {"message": self.message, **self.change.to_dict()}


def model_news(settings: Settings, project: str, agent: str | None = None) -> ModelNews | None:
    """The change to the model that the project's newest session used, once there is enough to compare."""
    recent = catalog.newest(settings, project, agent, _SESSIONS_SEARCHED)
    now = time.time()
    sessions = [each for each in recent if not is_ahead(each.snapshot.start, now)]
    if len({each.snapshot.agent.get("model") for each in sessions}) < 2:
        return None
    newest = sessions[-1].snapshot.agent.get("model", "")
    for change in find_changes(sessions, kinds=["model"]):
        if same_model(change.after, newest) and change.comparison.b.sessions <= _NEWS_FOR_SESSIONS:
            return ModelNews(project, change)
    return None

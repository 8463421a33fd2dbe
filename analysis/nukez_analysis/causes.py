"""What changed when a drift began, whether other projects moved too, and what would settle it.

The commands, the hooks' message and the pages all take their words from here. Changes that came at the same
time fit equally well, so none is ever put before another as the cause.
"""

import math
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from msgspec import Struct, field

from nukez_protocol.rates import Counts, Rate

from .costs import Priced
from .dates import day
from .models import same_model
from .session import UNNAMED, Session, baseline_name
from .setups import HASHED_PARTS, INSTRUCTIONS, MCP_SERVERS, PLAIN_PARTS, SKILLS
from .words import count

FALLBACK = "fallback"
"""The `field` of a change from the model that was asked for to another that answered."""
READER = "reader"
"""The `field` of a change that is not the agent's, but in how we count its work."""
FIELDS = ("model", FALLBACK, "version", *PLAIN_PARTS, *HASHED_PARTS, READER)

_PARTS = {INSTRUCTIONS: "the instruction files", MCP_SERVERS: "the MCP servers", SKILLS: "the skills"}
_MOST_NAMED = 3
LOOKED_BACK_SECONDS = 60 * 86400
_SESSIONS_BEFORE, _SESSIONS_AFTER = range(5, 31), range(3, 31)  # of another project: the fewest and the most
_LEAST_FACTOR = 1.5
_TRIALS_CAN_SET = {
    "model": ("claude-code", "codex", "gemini-cli"),  # OpenCode needs the provider too, which no snapshot has
    "effort": ("claude-code", "codex"),
    INSTRUCTIONS: ("claude-code", "codex", "gemini-cli", "opencode"),
}


class FileCommit(Struct, frozen=True):
    """What one commit did to one instruction file."""

    commit: str
    path: str  # from the top of the repository
    how: Literal["added", "removed", "changed"]


class AgentChange(Struct, frozen=True):
    """One of FIELDS differed before and after an onset. Of a hashed part, the values are keyed hashes.

    `details` and `commits` are known only on the user's own machine, and are never signed.
    """

    field: str
    before: str
    after: str
    details: tuple[str, ...] = ()  # such as "MCP server github was added"
    commits: tuple[FileCommit, ...] = ()  # the oldest first

    def to_field(self) -> dict[str, str]:
        return {"field": self.field, "before": self.before, "after": self.after}

    def to_dict(self) -> dict[str, object]:
        return {**self.to_field(), **({"details": list(self.details)} if self.details else {})}

    @property
    def words(self) -> str:
        if self.details:
            return _listed(self.details)
        if self.field in _PARTS:
            return f"{_PARTS[self.field]} changed"
        if self.field == FALLBACK:
            return f"{self.after} began to answer in place of {self.before}"
        return f"{self.field.replace('_', ' ')} {self.before} → {self.after}"


def commits_in_words(commits: Sequence[FileCommit]) -> dict[str, str]:
    """By file, as in "AGENTS.md changed in commit 4f2a1c9"."""
    words = {}
    for path in dict.fromkeys(each.path for each in commits):
        own = [each for each in commits if each.path == path]
        how = f"was {own[0].how}" if len(own) == 1 and own[0].how != "changed" else "changed"
        ids = _listed([each.commit for each in own])
        words[path] = f"{path} {how} in commit{'s' * (len(own) > 1)} {ids}"
    return words


def what_changed(changes: Sequence[AgentChange], onset_known: bool) -> str:
    if any(change.field == READER for change in changes):
        return (
            "Nukez began to count this agent's work differently then, so the agent may not have changed. "
            "If it hasn't, run `nukez baseline reset`."
        )
    if not (changes := _distinct(changes)):
        if onset_known:
            return "No change of model, version or set-up was seen then."
        return "The onset is too uncertain to point at a change of model, version or set-up."
    listed = "; ".join(change.words for change in changes)
    doubt = " Any of these may be the cause." if len(changes) > 1 else ""
    return f"Changed {'then' if onset_known else 'around then'}: {listed}.{doubt}"


class Elsewhere(Struct, frozen=True):
    """The user's other projects in which the same agent worked enough on both sides of an onset."""

    moved: list[str] = field(default_factory=list)
    unmoved: list[str] = field(default_factory=list)

    def sentence(self, *, named: bool = True) -> str:
        """Empty if there is no such project. Without `named`, the projects are only counted."""

        def projects(names: list[str]) -> str:
            counted = f"{count(len(names), 'other project')}"
            return f"{counted} ({_listed(names)})" if named else counted

        if self.moved:
            rest = f", but not in {projects(self.unmoved)}" if self.unmoved else ""
            return f"It moved in {projects(self.moved)} too{rest}."
        return f"It did not move in {projects(self.unmoved)}." if self.unmoved else ""


def elsewhere(
    rate: Rate, before: float, after: float, since: float, project: str, agent: str, own: Iterable[Session]
) -> Elsewhere:
    """A rate went from `before` to `after` at `since`. `own` has that person's sessions, in order of start.

    Another project moved too if its rate went at least half as far, and most of its sessions went that way.
    """
    found, sign = Elsewhere(), 1 if rate.bad == "higher" else -1
    others: dict[str, list[tuple[float, Counts]]] = {}
    for session in own:
        start = session.snapshot.start
        if session.project != project and baseline_name(session.agent) == baseline_name(agent):
            is_usable = start >= since - LOOKED_BACK_SECONDS and not session.snapshot.partly_read
            if is_usable and rate.of(priced := Priced(session)) is not None:
                others.setdefault(session.project, []).append((start, priced))
    for name, known in sorted(others.items()):
        old = [each for start, each in known if start < since][-_SESSIONS_BEFORE[-1] :]
        new = [each for start, each in known if start >= since][: _SESSIONS_AFTER[-1]]
        if len(old) in _SESSIONS_BEFORE and len(new) in _SESSIONS_AFTER:
            usual, since_then = rate.pooled(old) or 0.0, rate.pooled(new) or 0.0
            if rate.form == "percent":
                is_far = since_then - usual >= (after - before) / 2 and since_then > _LEAST_FACTOR * usual
            else:
                here, there = (sign * _log_ratio(*pair) for pair in ((after, before), (since_then, usual)))
                is_far = there >= max(min(here, math.log(9)) / 2, math.log(_LEAST_FACTOR))
            is_common = 2 * sum(sign * ((rate.of(each) or 0.0) - usual) > 0 for each in new) > len(new)
            (found.moved if is_far and is_common else found.unmoved).append(name)
    return found


class NextStep(NamedTuple):
    purpose: str
    commands: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.purpose}: {' && '.join(self.commands)}"


def next_steps(
    changes: Sequence[AgentChange], project: str, agent: str, since: float, flags: Sequence[str] = ()
) -> list[NextStep]:
    """At least one, unless the change is ours. The user's own changes come first, as the easiest to undo."""
    if any(change.field == READER for change in changes):
        return []
    options = ["--project", project, *flags]
    ordered = sorted(_distinct(changes), key=lambda change: -FIELDS.index(change.field))
    steps = [step for change in ordered for step in _steps(change, agent, options)]
    sides = (_side(agent, f"date={days}") for days in (f"..{day(since - 86400)}", f"{day(since)}.."))
    if not steps:
        undo = "Undo the change for a few sessions. " if changes else ""
        steps.append(
            NextStep(f"{undo}To see all that differs since then", _nukez("compare", *sides, *options))
        )
    return steps


def _steps(change: AgentChange, agent: str, options: Sequence[str]) -> Iterator[NextStep]:
    term = "model" if change.field == FALLBACK else change.field
    can_try = agent in _TRIALS_CAN_SET.get(term, ())
    if change.commits:
        ids, paths = (
            dict.fromkeys(getattr(each, key) for each in change.commits) for key in ("commit", "path")
        )
        shown = ["git", "show", *list(ids)[-_MOST_NAMED:], "--", *paths]
        yield NextStep("To read the change", (shlex.join(shown),))
        if can_try:
            yield NextStep("To try both versions on the same tasks", _trial_of_file(change.commits, agent))
    elif term in ("model", "effort", "version"):
        sides = [_side(agent, f"{term}={value}") for value in (change.before, change.after)]
        if term == "version":  # each version has few sessions, so its neighbours count with it
            sides = [_side(agent, f"version={span}") for span in (f"..{change.before}", f"{change.after}..")]
        if can_try:
            yield NextStep(f"To try both {term}s on the same tasks", _nukez("trial", "run", *sides))
        else:
            yield NextStep(f"To compare the {term}s", _nukez("compare", *sides, *options))


def _trial_of_file(commits: Sequence[FileCommit], agent: str) -> tuple[str, ...]:
    """Of the file that changed last: one arm gets it as it was before these commits, and one as after."""
    own = [each for each in commits if each.path == commits[-1].path]
    path, first, last = own[0].path, own[0], own[-1]
    versions = {
        ".nukez/before": None if first.how == "added" else f"{first.commit}~:{path}",
        ".nukez/after": None if last.how == "removed" else f"{last.commit}:{path}",
    }
    return (
        shlex.join(["mkdir", "-p", *(str(PurePosixPath(folder, path).parent) for folder in versions)]),
        *(
            (shlex.join(["git", "show", version]) if version else "true")
            + " > "
            + shlex.quote(f"{folder}/{path}")
            for folder, version in versions.items()
        ),
        *_nukez("trial", "run", *(f"agent={agent},files={folder}" for folder in versions)),
    )


def _distinct(changes: Sequence[AgentChange]) -> list[AgentChange]:
    """A change to the model that a fallback chose is that fallback."""
    answered = [each.after for each in changes if each.field == FALLBACK]
    return [
        each
        for each in changes
        if each.field != "model" or not any(same_model(each.after, model) for model in answered)
    ]


def _side(agent: str, term: str) -> str:
    return term if agent == UNNAMED else f"agent={agent},{term}"


def _nukez(*arguments: str) -> tuple[str]:
    return (shlex.join(["nukez", *arguments]),)


def _log_ratio(above: float, below: float) -> float:
    return math.log((above + 1e-9) / (below + 1e-9))


def _listed(items: Sequence[str]) -> str:
    shown = [*items[:_MOST_NAMED], *([f"{len(items) - _MOST_NAMED} more"] if items[_MOST_NAMED:] else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))

"""What an agent did, in terms that name no agent. An adapter makes these; `SessionMetrics` counts them.

Times are Unix seconds, or None where the record has none.
"""

from enum import StrEnum

from msgspec import Struct

from nukez_analysis.tokens import Tokens


class Action(StrEnum):
    """The one class of a tool call."""

    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    WRITE = "write"
    BUILD = "build"
    TEST = "test"
    OTHER = "other"  # also a file tool that failed
    REJECTED = "rejected"  # the user said no
    REFUSED_UNREAD = "refused_unread"  # the agent's harness refused to change a file that it had not read


class Change(Struct):
    """One file that a call changed."""

    path: str
    whole: bool = False  # written whole, not edited in part
    created: bool | None = False  # None: the record does not say


class ToolCall(Struct):
    """A call of the main thread. It saw the files in `seen`, made its `changes`, then saw `seen_after`."""

    action: Action
    time: float | None = None
    seen: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    seen_after: tuple[str, ...] = ()
    failed: bool = False  # its result was an error. A call that the user rejected has not failed
    unknown: bool = False  # the reader doesn't know its tool, or can't find its path or command
    wrapped: bool = False  # a command of no class, in which a program that we don't know runs one that we do


class SubagentCall(Struct):
    """A call made by a subagent, which is counted apart from the main thread's."""

    time: float | None = None


class Interrupt(Struct):
    """The user stopped the agent."""

    time: float | None = None


class FileSeen(Struct):
    """A file reached the agent without a call, as when the user attaches it."""

    path: str
    time: float | None = None


class Words(Struct):
    """Something that the agent said to the user."""

    text: str
    time: float | None = None


class Usage(Struct):
    """Further messages from the model, and their tokens."""

    messages: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    time: float | None = None
    model: str | None = None


class Spent(Struct):
    """Tokens to be priced, of the main thread or of a subagent. `Usage` counts the main thread's messages."""

    tokens: Tokens
    time: float | None = None


class Totals(Struct):
    """The agent's own sums for the session so far, by model, with requests that it records nowhere else."""

    rows: list[Tokens]
    time: float | None = None


CHARACTERS_PER_TOKEN = 4


class Thinking(Struct):
    """The model thought in one message. `Usage` counts the message itself."""

    length: float  # in characters. Multiply reasoning tokens by CHARACTERS_PER_TOKEN
    time: float | None = None
    continued: bool = False  # more thinking in the same message as the last such event


class Correction(Struct):
    """A call was recorded before its result came, and the result makes it count differently."""

    recorded: ToolCall
    actual: ToolCall
    time: float | None = None


class MissedChange(Struct):
    """The agent recorded a change to a file, which none of the calls that the reader knows explains."""

    time: float | None = None


Event = (
    ToolCall
    | SubagentCall
    | Interrupt
    | FileSeen
    | Words
    | Usage
    | Spent
    | Totals
    | Thinking
    | MissedChange
    | Correction
)

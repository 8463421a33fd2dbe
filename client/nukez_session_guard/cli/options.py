"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

OfflineOption = Annotated[bool, Option("--offline", help="Use saved receipts, and ask no service.")]
TimeoutOption = Annotated[
    float, Option("--timeout", metavar="SECONDS", min=0, max=86400, help="Give up after this long.")
]
WaitOption = Annotated[
    float, Option(metavar="SECONDS", min=0, help="With --evidence: how long to wait for an anchor.")
]
ProjectOption = Annotated[
    str | None, Option(metavar="NAME", help="Default: NUKEZ_PROJECT, or the working folder's project.")
]
AgentOption = Annotated[str | None, Option(metavar="NAME", help="One agent's baseline, such as codex.")]
TeamOption = Annotated[bool, Option("--team", help="Use the sessions that your team shares.")]
TeamNameOption = Annotated[
    str | None,
    Option(metavar="NAME", help="Which team, by name or id, if you are in several. Default: NUKEZ_TEAM."),
]

# Which transcripts to read.
PathsArgument = Annotated[
    list[Path] | None,
    Argument(metavar="[PATH]...", help="Transcripts, or folders of them. Default: the whole record."),
]
OnlyOption = Annotated[
    list[str] | None, Option("--project", "--only", metavar="NAME", help="Only this project. Repeatable.")
]
RenameOption = Annotated[
    str | None, Option("--as", metavar="NAME", help="Put the sessions under this one name.")
]

# Whom to believe.
LogKeyOption = Annotated[str | None, Option(metavar="KEY", help="Believe this log key, and no saved one.")]
AnchorSignerOption = Annotated[
    list[str] | None,
    Option(
        "--anchor-signer", metavar="KEY", help="Believe this anchor signer, and no saved one. Repeatable."
    ),
]
RpcOption = Annotated[list[str] | None, Option(metavar="URL", help="A chain node to ask. Repeatable.")]

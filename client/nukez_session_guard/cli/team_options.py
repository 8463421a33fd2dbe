"""The options with which commands choose a team."""

from typing import Annotated

import typer

TeamOption = Annotated[bool, typer.Option("--team", help="Use the sessions that your team shares.")]
TeamNameOption = Annotated[
    str | None,
    typer.Option(
        "--team-name",
        metavar="NAME",
        help="Which team, by name or id, if you are in several. Default: NUKEZ_TEAM.",
    ),
]

"""`nukez exclude`."""

from pathlib import Path
from typing import Annotated

import typer

from nukez_analysis.words import first_few

from ..errors import InputError
from ..history import History
from ..history.exclusions import Exclusion, Exclusions
from ..history.projects import check_name
from ..home.settings import Settings, load_settings
from ..locker.outbox import Outbox
from .terminal import JsonOption, YesOption, complain, confirm, say_result


def command(
    project: Annotated[
        str | None, typer.Argument(metavar="[PROJECT]", help="Its name, as `nukez scan` shows it.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let the project be sent again.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Keep a project on this machine: it is measured and judged, but never sent. Alone, list those."""
    settings = load_settings()
    exclusions = Exclusions(settings.home)
    if project is None:
        if undo:
            raise InputError("name the project to send again: nukez exclude --undo PROJECT")
        lines = [_describe(each) for each in exclusions.find()] or ["No project is excluded."]
    elif undo:
        lines = [_undo(exclusions, check_name(project))]
    else:
        exclusions.add(project := check_name(project))
        lines = [f"{project} stays on this machine. Anything that was sent before stays at the service."]
        _confirm_name(settings, project, yes)
    listed = [{"project": each.project, "file": each.file and str(each.file)} for each in exclusions.find()]
    say_result(as_json, {"excluded": listed}, *lines)


def _undo(exclusions: Exclusions, project: str) -> str:
    if not exclusions.covers(project):
        return f"{project} was not excluded."
    exclusions.remove(project)
    if files := [each.file for each in exclusions.find([project])]:
        raise InputError(f"{files[0]} keeps {project} on this machine: set attest = true there")
    return f"{project} is sent again from now on, and so is what waits of it."


def _describe(exclusion: Exclusion) -> str:
    if exclusion.file is None:
        return exclusion.project
    gone = "" if exclusion.file.exists() else ", which is gone: --undo ends that"
    return f"{exclusion.project} (by {exclusion.file}{gone})"


def _confirm_name(settings: Settings, project: str, yes: bool) -> None:
    """A mistyped name would exclude nothing, while the user believes that it does."""
    history = History(settings.home)
    history.refresh()
    known = sorted({*history.projects(), *(name for name, _ in Outbox(settings).sessions())})
    if project not in (*known, history.project_for(Path.cwd())):
        complain(
            f"No project here is named {project} yet" + (f": there are {first_few(known)}" if known else "")
        )
        confirm("Is that the right name?", yes, "That name is excluded, but no project that is here.")

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from ..baseline import Baseline
from ..baseline.describing import dated, session_to_dict, span_in_words
from ..drift import METRIC_LABELS, Explanation, ScoredSession, SessionCounts, format_value
from ..errors import InputError
from ..home.dates import minute
from ..home.settings import load_settings
from ..status.project import project_baseline
from .reports.verdict import (
    OfflineOption,
    ProjectOption,
    baseline_lines,
    beneath,
    command_for,
    fresh_project,
    headline,
    labelled,
    nothing_recorded,
    show,
)
from .terminal import JsonOption, UrlOption, complain, plain, say_json

_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "._-~=+*#"
_SESSIONS_DRAWN = 30  # on each side of the onset


def command(
    project: ProjectOption = None,
    session: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Explain the verdict on this session. The start of its id will do."),
    ] = None,
    offline: OfflineOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show when a drift began, what it was before and after, and the worst sessions."""
    settings = load_settings(url=url)
    name = fresh_project(settings, project, offline)
    baseline = project_baseline(settings, name)
    for problem in baseline.problems:
        complain(problem)
    if not baseline.sessions:
        raise InputError(nothing_recorded(settings, name))
    chosen = None if session is None else _find(baseline, session)
    report = baseline.assess_counts(chosen) if chosen else baseline.current()
    explanations = baseline.explain(chosen)
    if as_json:
        alerts = zip(report.to_dict()["alerts"], explanations, strict=True)
        say_json({"project": name, "state": report.state, "alerts": [a | _sessions(e) for a, e in alerts]})
        return
    show(headline(f"{name}, session {chosen.session_id}" if chosen else name, report.state))
    if not explanations:
        show(labelled("Drift", f"no alert to explain; {report.summary}"), *baseline_lines(baseline, report))
        return
    for explanation in explanations:
        show(Text(), *_lines(explanation, span_in_words(report)))
    show(Text(), Text(plain(f"If the change was intended: {command_for('baseline reset', project)}")))


def _find(baseline: Baseline, prefix: str) -> SessionCounts:
    found = [each for each in baseline.sessions if each.session_id == prefix]
    found = found or [each for each in baseline.sessions if each.session_id.startswith(prefix)]
    if len(found) != 1:
        raise InputError(
            f"{len(found)} of the project's sessions have an id that starts {prefix!r}: name one"
        )
    return found[0]


def _lines(explanation: Explanation, compared_with: str) -> Iterator[Text]:
    alert = explanation.alert
    yield Text(plain(alert.message), "bold red")
    yield labelled("Onset", f"{minute(alert.since)}, with session {alert.onset_session_id}")
    yield labelled("Before", f"{format_value(alert.metric, alert.before)} over {compared_with}")
    after = dated([each.session for each in explanation.after])
    yield labelled("After", f"{format_value(alert.metric, alert.after)} over {after}")
    yield _trend(explanation)
    changes = ", ".join(f"{each.field} {each.before} → {each.after}" for each in alert.changes)
    yield labelled("Changed", changes or "no change of model, effort or version was seen then")
    if alert.receipt_ids:
        yield labelled(
            "Receipts", f"{len(alert.receipt_ids)} in the baseline, the newest {alert.receipt_ids[-1]}"
        )
    for number, worst in enumerate(explanation.worst):
        counts, value = worst.session, format_value(alert.metric, worst.value)
        words = (
            f"{minute(counts.started_at)}, {counts.tool_calls} calls, {METRIC_LABELS[alert.metric]} {value}"
        )
        yield labelled("" if number else "Worst", words)
        yield beneath(_where(counts))


def _where(session: SessionCounts) -> str:
    if session.source is None:
        return f"session {session.session_id} (no transcript on this machine)"
    return session.source if Path(session.source).exists() else f"{session.source} (deleted since)"


def _trend(explanation: Explanation) -> Text:
    """A bar for each session around the onset."""
    before, after = explanation.before[-_SESSIONS_DRAWN:], explanation.after[-_SESSIONS_DRAWN:]
    alert = explanation.alert
    top = 1.5 * max(alert.before, alert.after) or 1.0  # one wild session must not flatten the rest
    bars = _BARS if "utf" in (sys.stdout.encoding or "").lower() else _ASCII_BARS

    def draw(sessions: Sequence[ScoredSession]) -> str:
        return "".join(bars[round(min(1.0, each.value / top) * (len(bars) - 1))] for each in sessions)

    return labelled("Sessions", draw(before)) + Text.assemble((" | ", "dim"), (draw(after), "red"))


def _sessions(explanation: Explanation) -> dict[str, Any]:
    groups = {"baseline": explanation.before, "since_onset": explanation.after, "worst": explanation.worst}
    listed = {
        name: [session_to_dict(each.session) | {"value": each.value} for each in scored]
        for name, scored in groups.items()
    }
    return {"onset_session_id": explanation.alert.onset_session_id, **listed}

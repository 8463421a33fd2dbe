"""The demo, told step by step."""

import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from urllib.parse import urlencode

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.text import Text

from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_protocol.rates import READS_PER_CHANGE

from ...demo.agents import CAREFUL, HASTY
from ...demo.proving import ANCHOR_SECONDS, QUESTION, SESSIONS_DROPPED, prove
from ...demo.simulation import (
    CALLS,
    DAYS_SINCE_UPGRADE,
    HISTORY_DAYS,
    PROJECTS,
    UPGRADED,
    Agent,
    Simulation,
    Wave,
)
from ...demo.trial import MODELS, REPEATS, TASKS, run_trial
from ...drift.report import DriftReport
from ...locker.verifying import verify
from ...status.project import project_baseline
from ...verification.report import Verification
from .verdict import STYLES

_LABEL_WIDTH = 17
_SECONDS_PER_FRAME = 0.04
_SECONDS_TO_READ = 0.6
_LINK_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Outcome:
    alert_while_healthy: str | None
    fleet_alert: str | None
    states: dict[str, str]
    receipt_id: str
    genuine: str
    tampered: list[str]
    evidence: str
    thinned_evidence: str
    sessions_missing: tuple[int, int]  # from the whole file, and from the thinned one
    trial: str
    trial_finding: str | None
    thinned_trial: str

    @property
    def as_told(self) -> bool:
        caught = self.fleet_alert is not None and self.alert_while_healthy is None
        # The demo makes up weeks of sessions in a moment, so even the whole file must not pass.
        proved = self.evidence == "not_checked" and self.sessions_missing == (0, SESSIONS_DROPPED)
        tried = (self.trial, self.trial_finding, self.thinned_trial) == ("passed", "worse", "not_checked")
        return caught and proved and tried and self.genuine == "passed" and set(self.tampered) == {"failed"}


class Story:
    def __init__(self, out: Console) -> None:
        self._out = out
        self._animated = out.is_terminal and not out.quiet
        self._chapter = 0

    def begin(self) -> None:
        self._out.print(Text("NukezAgent demo", "bold"))
        self._out.print("The agents are simulated. The service, signatures and verdicts are real.")
        self._out.print("Everything runs in a scratch folder, and nothing of yours is touched.")
        self._title("Start a service, with a local Solana chain")

    def tell(self, simulation: Simulation) -> Outcome:
        self._line(f"Serving at {simulation.settings.url}")
        self._history(simulation)
        healthy = self._healthy_fleet(simulation)
        degraded = self._degraded_fleet(simulation)
        states = self._days_later(simulation)
        receipt_id = degraded.agents[0].guard.session_receipt_id or ""
        genuine, tampered = self._genuine(simulation, receipt_id), self._tampered(simulation, receipt_id)
        proved = *self._evidence(simulation), *self._trial(simulation)
        return Outcome(healthy.alert, degraded.alert, states, receipt_id, genuine, tampered, *proved)

    def _history(self, simulation: Simulation) -> None:
        self._title(f"Learn what is usual from {HISTORY_DAYS // 7} weeks of signed sessions")
        for project, reports in simulation.ordinary_weeks().items():
            alarms = sum(report.any_alert for report in reports)
            words = f"{project:<10}{len(reports)} sessions attested, {alarms} flagged   "
            self._line(Text.assemble(words, _state(reports[-1])))

    def _healthy_fleet(self, simulation: Simulation) -> Wave:
        self._title("Ten agents work at once", "(. read   # edit   ! edit unread   - other)")
        wave = self._run(simulation, upgraded=False)
        self._line(Text(wave.alert or "No fleet alert.", "bold red" if wave.alert else "green"))
        return wave

    def _degraded_fleet(self, simulation: Simulation) -> Wave:
        self._title(f"{' and '.join(UPGRADED)} move from {CAREFUL.name} to {HASTY.name}, which reads less")
        wave = self._run(simulation, upgraded=True)
        if wave.alert:
            self._line(Text(wave.alert, "bold red"))
            self._line("An alert can post to Slack, or halt your agents with `nukez pause`.")
        return wave

    def _run(self, simulation: Simulation, *, upgraded: bool) -> Wave:
        with Live(console=self._out, auto_refresh=False, transient=True) as live:

            def draw(wave: Wave) -> None:
                if self._animated:
                    live.update(_lanes(wave), refresh=True)
                    time.sleep(_SECONDS_PER_FRAME)

            wave = simulation.run_fleet(upgraded=upgraded, on_step=draw)
        self._out.print(_lanes(wave))
        return wave

    def _days_later(self, simulation: Simulation) -> dict[str, str]:
        self._title(f"Had nobody acted, {DAYS_SINCE_UPGRADE} days later `nukez status` would say")
        simulation.carry_on()
        reports = {name: project_baseline(simulation.settings, name).current() for name in PROJECTS}
        for project, report in reports.items():
            changes = dict.fromkeys(change for alert in report.alerts for change in alert.changes)
            cause = "".join(
                f", since the {each.field} went from {each.before} to {each.after}" for each in changes
            )
            self._line(Text.assemble(f"{project:<10}", _state(report), cause))
            for alert in report.alerts:
                self._line(f"{'':<10}{alert.message}")
        return {project: report.state for project, report in reports.items()}

    def _genuine(self, simulation: Simulation, receipt_id: str) -> str:
        self._title("Verify the receipt of one of those sessions")
        self._line(Text(receipt_id, "dim"))
        verification = verify(receipt_id, signer=simulation.signer.identity, wait=ANCHOR_SECONDS)
        self._checks(verification)
        return verification.result

    def _checks(self, verification: Verification) -> None:
        for check in verification.checks:
            if check.status == "passed":
                self._line(
                    Text.assemble((check.status, "green"), f"  {check.name:<14}", _MEANINGS[check.name])
                )
            else:
                self._line(
                    Text.assemble(
                        (check.status.replace("_", " "), "bold yellow"), f"  {check.name}: {check.detail}"
                    )
                )

    def _tampered(self, simulation: Simulation, receipt_id: str) -> list[str]:
        self._title("Tamper with it, as a dishonest operator might")
        results: list[str] = []
        for deed, forgery in simulation.forgeries(receipt_id):
            verification = verify(forgery, signer=simulation.signer.identity, offline=True)
            failed = next((check.name for check in verification.checks if check.status == "failed"), None)
            verdict = f"refused: the {failed} check failed" if failed else "not refused"
            self._line(Text.assemble(f"{deed + ':':<36}", (verdict, "bold red")))
            results.append(verification.result)
        return results

    def _evidence(self, simulation: Simulation) -> tuple[str, str, tuple[int, int]]:
        self._title("Put the proof into one file, for the vendor")
        self._line(Text(f"nukez compare {QUESTION.a} {QUESTION.b} --evidence FILE", "dim"))
        receipts, whole, thinned = prove(simulation)
        self._line(f"It holds {receipts} receipts and the question, but no answer.")
        self._title("A stranger checks the file, and computes the answer")
        self._checks(whole)
        self._line(Text(whole.sentence or "There is no answer.", "bold"))
        self._line(
            "It sees that the demo signed all those weeks just now. Hooks sign each session as it runs."
        )
        missing = thinned.missing
        verdict = f"caught: {missing} sessions are missing" if missing else "not caught"
        deed = f"Leave out {SESSIONS_DROPPED} awkward sessions:"
        self._line(Text.assemble(f"{deed:<36}", (verdict, "bold red")))
        return whole.result, thinned.result, (whole.missing, missing)

    def _trial(self, simulation: Simulation) -> tuple[str, str | None, str]:
        self._title("Different is not worse, so run a trial", "(simulated: dice decide each run)")
        self._line(Text(f"nukez trial run {' '.join(f'model={each.name}' for each in MODELS)}", "dim"))
        self._line(f"Both models get the same {TASKS} tasks, {REPEATS} times each. The plan is logged first.")
        whole, thinned = run_trial(simulation)
        answer = whole.answer
        tasks = answer.results.finished if answer else []
        for side, model in enumerate(MODELS):
            marks = [_OUTCOMES[each.trial.outcome] for task in tasks for each in task[side]]
            self._line(
                Text.assemble(f"{'AB'[side]}  {model.name}  ", *marks, ("  (+ solved, x failed)", "dim"))
            )
        self._title("A stranger checks the trial's file, and computes the answer")
        self._checks(whole)
        self._line(Text(whole.sentence or "There is no answer.", "bold"))
        missing = thinned.answer.missing if thinned.answer else []
        verdict = f"caught: run {missing[0]} is missing" if missing else "not caught"
        self._line(Text.assemble(f"{'Leave out a run that A failed:':<36}", (verdict, "bold red")))
        return whole.result, answer.finding if answer else None, thinned.result

    def _title(self, words: str, note: str = "") -> None:
        if self._animated and self._chapter:
            time.sleep(_SECONDS_TO_READ)
        self._chapter += 1
        self._out.print(
            Text.assemble("\n", (f"{self._chapter}. {words}", "bold"), (note and f" {note}", "dim"))
        )

    def _line(self, words: str | Text) -> None:
        self._out.print(_indented(words))


def links(simulation: Simulation, receipt_id: str) -> dict[str, Any]:
    url = simulation.settings.url
    fragment = {"token": simulation.signer.read_token(url, _LINK_SECONDS), "project": UPGRADED[0]}
    return {
        "url": url,
        "dashboard": f"{url}/dashboard#{urlencode(fragment)}",
        "receipt": f"{url}/r/{receipt_id}",
        "home": str(simulation.settings.home),
    }


_MEANINGS = {
    "content_hash": "the snapshot is the one that was hashed",
    "signature": "the agent's own key signed it",
    "receipt_id": "the id comes from that signature",
    "checkpoint": "the service's pinned key signed the log's head",
    "inclusion": "the snapshot is in that log",
    "consistency": "the log has only grown",
    "anchor": "its root is on the chain (a local one, so no witness)",
    "receipts": "every session is signed and in the log",
    "plan": "the plan was in the log before every run",
    "runs": "each run has one outcome, and none is missing",
}
_OUTCOMES = {"solved": ("+", "green"), "failed": ("x", "bold red")}


def _lanes(wave: Wave) -> Group:
    lines = [_lane(agent) for agent in wave.agents]
    if wave.alert:
        pointer = " " * (_LABEL_WIDTH + wave.alert_at - 1) + "^"
        lines.append(Text(f"{pointer} fleet alert, at call {wave.alert_at}", "bold red"))
    return Group(*map(_indented, lines))


def _lane(agent: Agent) -> Text:
    lane = Text(f"{agent.guard.project_id:<10}{agent.model.name}".ljust(_LABEL_WIDTH))
    for before, after in pairwise(agent.trail):
        lane.append(*_mark(before, after))
    now = agent.trail[-1]
    reads = READS_PER_CHANGE.of(now)
    ratio = "   no edits yet" if reads is None else f"{reads:>4.1f} reads/edit"
    return lane.append(" " * (CALLS - now.total_tool_calls) + f" {ratio}", "dim")


def _mark(before: BehavioralSnapshot, after: BehavioralSnapshot) -> tuple[str, str]:
    """One call, as the guard counted it."""
    if after.edits_without_prior_read > before.edits_without_prior_read:
        return "!", "bold red"
    if after.total_edits > before.total_edits:
        return "#", "bold yellow"
    return (".", "cyan") if after.total_reads > before.total_reads else ("-", "dim")


def _state(report: DriftReport) -> tuple[str, str]:
    return report.state, STYLES[report.state]


def _indented(words: str | Text) -> Padding:
    return Padding(words, (0, 0, 0, 3), expand=False)

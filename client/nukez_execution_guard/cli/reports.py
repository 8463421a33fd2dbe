"""Results for people, at a terminal."""

from typing import Any

from nukez_session_guard.cli.terminal import say

from ..evaluation import Evaluation
from ..replay import JobCheck


def show_evaluation(evaluation: Evaluation) -> None:
    say(f"{evaluation.verdict} ({evaluation.quorum})  {evaluation.reason}", "")
    for layer in evaluation.layers:
        remark = "; ".join(str(layer.signals[key]) for key in ("reason", "note") if key in layer.signals)
        say(f"  {layer.name:<16} {layer.status:<8} {layer.score:>3g}  {remark}".rstrip())
    say("", evaluation.verdict.action)


def show_diagnosis(diagnosis: dict[str, Any]) -> None:
    say(diagnosis["overall"] + (f" on {diagnosis['network']}" if diagnosis["network"] else ""), "")
    for name, endpoint in diagnosis["endpoints"].items():
        say(f"  {endpoint['status']:<8} {endpoint['latencyMs']:>5} ms  {name} ({endpoint['location']})")
        if endpoint["error"]:
            say(f"{'':<21}{endpoint['error']}")
    store = diagnosis["antiReplay"]
    say("", f"Anti-replay: {store['error']}" if "error" in store else f"Jobs on record: {store['tracked']}")


def job_line(check: JobCheck) -> str:
    if check.allowed:
        return f"allowed, and recorded as {check.hash}"
    return f"duplicate: this job was already allowed at {check.to_dict()['originalExecution']}"

import random
import tempfile
import time
from pathlib import Path

import pytest

from nukez_session_guard.drift.detector import DriftDetector
from nukez_session_guard.home.dates import parse_time
from nukez_session_guard.verdicts import Baseline
from support.machines import CAREFUL, DAY, HASTY, daily, running, session
from support.sessions import counts_of

MARCH_20 = parse_time("2026-03-20T12:00", "a date")


@pytest.fixture(autouse=True)
def project(scratch, monkeypatch):
    monkeypatch.setenv("NUKEZ_PROJECT", "orchard")


def state(machine):
    return machine.nukez("status", "--json").json["state"]


def test_a_verdict_uses_only_the_past_whatever_the_order_of_asking():
    snapshots = daily(CAREFUL, 14, MARCH_20) + daily(HASTY, 4, MARCH_20 + 4 * DAY)
    sessions = [counts_of(each) for each in snapshots]
    expected = [DriftDetector(sessions[:at]).assess(each) for at, each in enumerate(sessions)]
    assert {report.state for report in expected} == {"learning", "steady", "drifting"}
    baseline = Baseline(reversed(sessions))
    for at in random.Random(4).choices(range(len(sessions)), k=60):
        assert baseline.assess_counts(sessions[at]) == expected[at]


def test_a_session_is_never_compared_with_its_own_earlier_snapshot():
    stored = session(CAREFUL, MARCH_20)
    resumed = counts_of(stored | {"started_at": MARCH_20 + DAY})
    assert Baseline([counts_of(stored)]).assess_counts(resumed).baseline == ()


def test_a_reset_accepts_a_change_and_can_be_undone(alone):
    alone.sign(daily(CAREFUL, 14, MARCH_20) + daily(HASTY, 12, MARCH_20 + 12 * DAY))
    assert state(alone) == "drifting"
    assert "orchard: learning" in alone.nukez("baseline", "reset").out
    assert state(alone) == "learning"

    shown = alone.nukez("baseline", "reset", "--since", "2026-03-21", "--json").json
    assert (shown["state"], shown["sessions"]) == ("steady", 12)
    assert "before 2026-03-21 00:00 UTC" in alone.nukez("status").out

    alone.nukez("baseline", "reset", "--all")
    assert state(alone) == "drifting"


def test_sessions_that_were_over_keep_their_verdicts_after_a_reset(alone):
    alone.sign(daily(CAREFUL, 14, MARCH_20) + daily(HASTY, 4, MARCH_20 + 4 * DAY))
    alone.nukez("baseline", "reset")
    baseline = alone.baseline()
    assert baseline.assess_counts(baseline.sessions[-1]).state == "drifting"
    assert baseline.assess_counts(counts_of(session(HASTY, time.time()))).state == "learning"


def test_a_pin_holds_a_project_to_its_best_period(alone):
    alone.sign(daily(HASTY, 30, MARCH_20 - 5 * DAY) + daily(CAREFUL, 5, MARCH_20))
    alone.sign(daily(HASTY, 4, MARCH_20 + 4 * DAY))
    assert state(alone) == "steady"
    shown = alone.nukez("baseline", "pin", "--from", "2026-03-16", "--to", "2026-03-20", "--json").json
    assert shown["pinned"] == {"start": MARCH_20 - 4 * DAY, "end": MARCH_20}
    assert (shown["sessions"], shown["metrics"]["reads_per_change"]["center"]) == (5, pytest.approx(6, 0.2))
    ran = alone.nukez("status")
    assert (ran.status, "from 2026-03-16 to 2026-03-20" in ran.out, "pinned" in ran.out) == (5, True, True)


@pytest.mark.parametrize("flags", [[], ["--to", "2999-01-01"]])
def test_a_pin_takes_in_no_later_session(alone, flags):
    alone.sign(daily(CAREFUL, 12, MARCH_20))
    assert alone.nukez("baseline", "pin", *flags).status == 0
    alone.sign(daily(CAREFUL, 3, MARCH_20 + 9 * DAY) + running(HASTY, 4))
    shown = alone.nukez("baseline", "show", "--json").json
    assert (shown["state"], len(shown["members"])) == ("drifting", 12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pin", "--from", "March"], "--from 'March' is no date"),
        (["pin", "--to", "2026-02-30"], "is no date"),
        (["pin", "--from", "2026-03-20", "--to", "2026-03-10"], "swap the dates"),
        (["pin", "--from", "2026-03-19"], "has 2 sessions that changed a file, and needs 5: widen it"),
        (["pin", "--to", "0001-01-01"], "has 0 sessions"),
        (["pin", "--project", "orchid"], "one of orchard"),
        (["reset", "--project", "orchid"], "no session of orchid"),
        (["reset", "--project", ""], "printable"),
        (["reset", "--since", "2999-01-01"], "in the future"),
        (["reset", "--since", "2026-03-01", "--all"], "give one"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(alone, arguments, cause):
    alone.sign(daily(CAREFUL, 6, MARCH_20))
    assert cause in alone.nukez("baseline", *arguments, "--offline").refusal
    assert not (alone.home / "baselines.db").exists()


def test_a_choice_reaches_the_keys_machines_that_have_none_of_their_own(machine, scratch):
    def on_a_new_runner(*arguments):
        return machine.twin(Path(tempfile.mkdtemp(dir=scratch))).nukez(*arguments, "--json").json

    machine.attest(daily(CAREFUL, 14, MARCH_20) + daily(HASTY, 4, MARCH_20 + 4 * DAY))
    assert on_a_new_runner("status")["state"] == "drifting"
    on_a_new_runner("baseline", "reset", "--yes")
    assert (on_a_new_runner("status")["state"], state(machine)) == ("learning", "learning")
    on_a_new_runner("baseline", "reset", "--yes", "--all")
    assert on_a_new_runner("status")["state"] == "drifting"
    pinned = on_a_new_runner("baseline", "pin", "--yes", "--to", "2026-03-15")["pinned"]
    assert pinned
    assert on_a_new_runner("baseline", "show")["pinned"] == pinned

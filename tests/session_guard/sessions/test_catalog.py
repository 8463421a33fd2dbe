"""Which sessions the commands see, and what they say of them."""

import time
from dataclasses import replace

import pytest

from nukez_analysis.session import Session, across_projects, counted
from nukez_session_guard import BehavioralSnapshot
from nukez_session_guard.history import History, store
from nukez_session_guard.history.projects import save_alias
from nukez_session_guard.locker.consent import Consent
from nukez_session_guard.locker.outbox import Outbox
from nukez_session_guard.locker.streams import Streams
from nukez_session_guard.recording.recorder import Recorder
from nukez_session_guard.sessions import catalog
from nukez_session_guard.verdicts import bookmarks
from nukez_session_guard.verdicts.comparing import model_news
from support import dashboard
from support.machines import CAREFUL, DAY, HASTY, daily, past, session
from support.teams import Crew
from support.transcripts import Transcript

PROJECT = ("--project", "orchard")
NAMES = ("shop", "mill", "grove")


@pytest.fixture
def place(scratch):
    return scratch / "claude/projects/shop"


def copy(log_index=None, **changes):
    fields = {"session_id": "one", **changes}
    return Session.parse(session(CAREFUL, 1000.0, **fields), "key", log_index=log_index)


@pytest.mark.parametrize(
    ("lesser", "better"),
    [
        (copy(9, total_tool_calls=90), copy(1, total_tool_calls=91)),
        (copy(9, timestamp=2000), copy(1, timestamp=2001)),
        (copy(1), copy(2)),
        (copy(1), copy()),
        (copy(total_tool_calls=95, reader_revision=1), copy(reader_revision=2)),
    ],
)
def test_the_copy_that_counts_does_not_depend_on_the_order_given(lesser, better):
    assert counted([lesser, better]) == counted([better, lesser]) == [better]


def test_a_receipt_stands_only_behind_the_work_that_it_was_given_for():
    attested = replace(copy(1), receipt_id="rcpt_1")
    assert counted([attested, copy(timestamp=9000)])[0].receipt_id == "rcpt_1"
    assert counted([attested, copy(total_tool_calls=91)])[0].receipt_id is None


def test_a_moved_session_counts_once_and_two_that_share_an_id_both_count(alone):
    moved = [copy(1), copy(2, project_id="mill")]
    assert across_projects(counted(moved)) == moved[1:]

    alone.sign(
        [
            session(CAREFUL, 1000.0, session_id="one"),
            session(CAREFUL, 9000.0, session_id="one", project_id="mill"),
        ]
    )
    assert len(catalog.of_projects(catalog.own(alone.settings), [])) == 2
    assert [alone.nukez("compare", "--project", name).status for name in ("orchard", "mill")] == [0, 0]


@pytest.mark.parametrize("names", [("orchard", "mill"), ("mill", "orchard")])
def test_a_session_signed_again_under_another_name_leaves_the_first(alone, names):
    sessions = past()
    alone.sign([each | {"project_id": names[0]} for each in sessions])
    alone.sign([each | {"project_id": names[1]} for each in sessions[:4]])
    for name, count in zip(names, (10, 4), strict=True):
        assert alone.nukez("status", "--project", name, "--offline", "--json").json["sessions"] == count
        assert len(alone.nukez("scan", "--project", name, "--json").json["sessions"]) == count
        assert len(catalog.of_projects(catalog.own(alone.settings), [name])) == count  # as `compare` does
        assert len(catalog.newest(alone.settings, name, None, 200)) == count


@pytest.mark.parametrize("how", ["alias", "name", "file", "signing"])
def test_a_signed_session_keeps_its_name_until_the_user_moves_it(how, alone, place, scratch):
    (work := scratch / "shop").mkdir()
    Transcript(str(work), start=1e9).work(3, 1).save(place)
    [read] = History(alone.home).update_all(None).sessions

    def counts():
        whole = [each["project_id"] for each in alone.nukez("scan", "--json").json["sessions"]]
        apart = [alone.nukez("status", "--project", name, "--offline", "--json").json for name in NAMES]
        assert [each["sessions"] for each in apart] == [whole.count(name) for name in NAMES]
        return whole

    alone.sign([read.snapshot.to_dict() | {"project_id": "mill"}])  # as before history.db was deleted
    assert counts() == ["mill"]
    if how == "alias":
        save_alias(alone.home, "shop", "grove")
    elif how == "name":
        History(alone.home).update(read.transcript, "grove")
    elif how == "file":
        (work / ".nukez.toml").write_text('project = "grove"')
    else:
        alone.sign([read.snapshot.to_dict()])
    assert counts() == ["shop" if how == "signing" else "grove"]
    assert "no session belongs to a project named mill" in alone.nukez("compare", "--project", "mill").refusal


def test_news_of_a_model_counts_signed_sessions_and_no_trials_runs(alone):
    def work(kind, model, end, **fields):
        return daily(kind, 20, time.time() - end * DAY, agent={"name": "codex", "model": model}, **fields)

    alone.sign(work(CAREFUL, "old", 50))
    Streams(alone.settings).queue_many(work(HASTY, "tried", 25, trial={"plan": "a"}), alone.key)
    assert model_news(alone.settings, "orchard", "codex") is None
    alone.sign(work(HASTY, "new", 1))
    assert "from old to new" in model_news(alone.settings, "orchard", "codex").message
    assert model_news(alone.settings, "orchard", "claude-code") is None


def test_a_trials_runs_enter_no_baseline_fleet_or_comparison(alone):
    alone.sign(past())
    runs = [session(HASTY, time.time() - 1300 + number, trial={"plan": "a"}) for number in range(6)]
    Streams(alone.settings).queue_many(runs, alone.key)
    status = alone.nukez("status", *PROJECT, "--offline", "--json").json
    assert (status["state"], status["sessions"]) == ("steady", 14)
    assert alone.nukez("fleet", "--json").json["total_sessions"] == 0
    assert len(catalog.own(alone.settings)) == 14


def test_a_scan_keeps_deleted_sessions_and_opens_only_what_changed(alone, place, monkeypatch):
    monkeypatch.setattr(store, "CLOCK_TICK_SECONDS", 0.0)
    gone, same, growing = (Transcript(start=1e9 + 100 * number).work(3, 1) for number in range(3))
    paths = [each.save(place) for each in (gone, same, growing)]
    time.sleep(0.05)  # files are dated by a coarser clock
    alone.nukez("scan")
    time.sleep(0.05)
    paths[0].unlink()
    growing.work(2, 1).save(place)

    totals = []
    History(alone.home).update_all(None, lambda _, total: totals.append(total))
    assert set(totals) == {paths[2].stat().st_size}
    assert [each["total_tool_calls"] for each in alone.nukez("scan", "--json").json["sessions"]] == [4, 4, 7]
    assert len(alone.nukez("scan", place, "--json").json["sessions"]) == 2


def test_a_scan_compares_anew_once_there_is_another_session(alone, place):
    for number in range(39):
        model, reads = ("old", 12) if number < 20 else ("new", 2)
        Transcript(start=1e9 + DAY * number, model=model).work(reads + number % 2, 3).save(place)
    assert "From old to new" not in alone.nukez("scan").out
    Transcript(start=1e9 + DAY * 40, model="new").work(2, 3).save(place)
    report = alone.nukez("scan").out
    assert "From old to new" in report
    assert alone.nukez("scan").out == report


def test_status_counts_an_old_session_that_turns_up_behind_its_bookmark(alone, place, monkeypatch):
    for name, value in {"REPLAYED_SESSIONS": 4, "_MOVED_AFTER": 3, "_OVERLAP": 2}.items():
        monkeypatch.setattr(bookmarks, name, value)
    for number in range(1, 13):
        Transcript(start=1e9 + DAY * number).work(3, 1).save(place)

    def count():
        return alone.nukez("status", "--project", "shop", "--json").json["sessions"]

    assert (count(), count(), len(alone.baseline("shop").sessions)) == (12, 12, 4)
    Transcript(start=1e9).work(3, 1).save(place)
    assert count() == 13


def test_status_counts_old_sessions_that_move_or_are_erased_behind_its_bookmark(machine, place, monkeypatch):
    for name, value in {"REPLAYED_SESSIONS": 4, "_MOVED_AFTER": 3, "_OVERLAP": 2}.items():
        monkeypatch.setattr(bookmarks, name, value)
    paths = [Transcript(start=1e9 + DAY * number).work(3, 1).save(place) for number in range(12)]
    [old] = daily(CAREFUL, 1, 1e9 - DAY, project_id="shop", agent={"name": "claude-code"})
    machine.attest([old])
    machine.nukez("scan", "--attest")

    def counts():
        first, again = (machine.nukez("status", "--project", "shop", "--json").json for _ in range(2))
        assert len(machine.baseline("shop").sessions) == 4
        assert (first["sessions"], first["erased"]) == (again["sessions"], again["erased"])
        return first["sessions"], first["erased"]

    assert counts() == (13, 0)
    machine.attest([old | {"project_id": "mill"}])
    assert counts() == (12, 0)
    for number, path in enumerate((paths[0], paths[7]), 1):  # the second is the last that it stands for
        machine.nukez("erase", "--session", path.stem, "--yes")
        assert counts() == (12 - number, number)


def test_an_agent_that_drifted_and_fell_silent_is_shown_and_does_not_count(alone):
    codex, now = {"agent": {"name": "codex"}}, time.time()
    alone.sign(daily(CAREFUL, 12, now - 15 * DAY, **codex) + daily(HASTY, 5, now - 10 * DAY, **codex))
    assert alone.nukez("status", *PROJECT, "--offline").status == 5
    alone.sign(daily(CAREFUL, 12, now - DAY))
    ran = alone.nukez("status", *PROJECT, "--offline")
    assert (ran.status, "then drifting" in ran.out, "Alert" in ran.out) == (0, True, False)


def test_explain_holds_the_latest_sessions_against_the_ones_before_them(alone):
    alone.sign(
        daily(CAREFUL, 15, time.time() - 20 * DAY) + daily(CAREFUL, 10, time.time() - DAY, total_reads=72)
    )
    rates = alone.nukez("explain", *PROJECT, "--offline", "--json").json["rates"]
    assert rates["after"]["reads_per_change"] / rates["before"]["reads_per_change"] == pytest.approx(72 / 60)
    assert "15 sessions from" in alone.nukez("explain", *PROJECT, "--offline").out


def test_explain_shows_a_teammates_drift_as_they_see_it(machine, scratch):
    crew = Crew(machine, scratch)
    hasty = crew.admit("hasty", "--all")
    machine.attest(past(count=11))
    hasty.attest(past(count=12) + daily(HASTY, 5, time.time() - DAY))
    own, shared = (
        hasty.nukez("explain", *PROJECT, "--json").json,
        machine.nukez("explain", *PROJECT, "--team", "--json").json,
    )
    assert (shared["member"], shared["state"], shared["rates"]) == ("hasty", "drifting", own["rates"])
    assert [each["message"] for each in shared["alerts"]] == [each["message"] for each in own["alerts"]]
    assert "orchard (hasty): drifting" in machine.nukez("explain", *PROJECT, "--team").out
    assert "orchard (lead): steady" in machine.nukez("explain", *PROJECT, "--team", "--member", "lead").out
    assert "there are hasty with" in machine.nukez("explain", *PROJECT, "--team", "--member", "x").refusal

    # Any client may sign any verdict.
    junk = [
        7,
        {"metric": "x"},
        {"metric": "reads_per_change", "before": -1, "after": -2, "since": 1, "sessions": 1},
    ]
    odd = session(HASTY, time.time() - 1300, drift={"state": "drifting", "alerts": junk, "reset_at": "x"})
    Streams(hasty.settings).queue(odd, hasty.key)
    hasty.nukez("flush")
    assert "orchard (hasty): drifting" in machine.nukez("explain", *PROJECT, "--team").out


def test_the_team_finds_the_owners_state_after_live_sessions(machine, scratch):
    crew, recorder = Crew(machine, scratch), Recorder(machine.settings)

    def end(*sessions):
        for fields in sessions:
            snapshot = BehavioralSnapshot.from_dict(fields | {"final": True})
            recorder.checkpoint(snapshot, recorder.assess(snapshot, reload=True))
        machine.nukez("flush")
        own = machine.nukez("status", *PROJECT, "--json").json["drift"]["state"]
        return own, crew.status().json["projects"][0]["state"]

    assert end(*past(count=10)) == ("steady", "steady")  # the tenth was itself still learning
    newest = session(CAREFUL, time.time() - DAY, total_edits=0, total_writes=0)
    # These began before the newest, and end after it.
    assert end(newest, *daily(HASTY, 5, time.time() - 2 * DAY)) == ("drifting", "drifting")


@pytest.fixture
def drifting(machine, place):
    """The ids of the five hasty sessions that end a project's seventeen. All were sent by hand."""
    for day in range(17):
        Transcript(start=time.time() - DAY * (17 - day)).work(*((18, 3) if day < 12 else (4, 12))).save(place)
    machine.nukez("scan", "--attest")
    assert machine.nukez("status", "--project", "shop").status == 5
    return [each.id for each in catalog.own(machine.settings)[12:]]


@pytest.mark.parametrize("answer", ["none", "given", "withdrawn"])
def test_erasing_sends_only_a_state_and_none_after_a_withdrawal(answer, drifting, machine, service):
    if answer != "none":
        Consent(machine.settings).agree(None)
    if answer == "withdrawn":
        Consent(machine.settings).withdraw()
    for session_id in drifting:
        ran = machine.nukez("erase", "--session", session_id, "--yes")
        assert ran.status == 0
    sent = answer != "withdrawn"
    assert ("was signed again" if sent else "keep the earlier verdict") in ran.err
    left = Streams(machine.settings).furthest(machine.key.identity)
    restated = [each.snapshot["drift"]["project"] for each in left if each.snapshot["sequence"]]
    assert restated == [{"state": "drifting", "reset_at": None}] * sent
    [project] = dashboard.data(service, machine.key)["projects"]
    assert (project["state"], project["count"]) == ("drifting" if sent else "steady", 12)
    assert "5 sessions, which this machine still" in machine.nukez("status", "--project", "shop").out
    assert "include 5 more sessions, erased" in machine.nukez("scan").out


@pytest.mark.parametrize("command", [("reset",), ("pin", "--to", "0d")])
def test_a_choice_is_sent_only_on_a_yes_which_sends_nothing_else(command, drifting, machine, service):
    machine.sign(past(count=2))
    size, words = service.size, ("baseline", *command, "--project", "shop")
    ran = machine.nukez(*words)
    assert (ran.status, "add --yes" in ran.err, "drifting" in ran.out) == (0, True, False)
    assert (service.size, Outbox(machine.settings).count("waiting")) == (size, 2)
    machine.nukez(*words, "--yes")
    assert (service.size, Outbox(machine.settings).count("waiting")) == (size + 1, 2)
    [project] = dashboard.data(service, machine.key)["projects"]
    assert project["state"] == machine.nukez("status", "--project", "shop", "--json").json["drift"]["state"]


def test_an_agent_whose_sessions_are_all_erased_decides_only_if_no_other_has_any(drifting, machine, service):
    def own():
        status = machine.nukez("status", "--project", "shop", "--json").json
        return status["state"], status["sessions"], status["erased"]

    machine.nukez("erase", "--all", "--yes")
    assert own() == ("drifting", 0, 17)
    machine.attest(past(count=12, project_id="shop", agent={"name": "codex"}))
    assert own() == ("steady", 12, 17)
    [project] = dashboard.data(service, machine.key)["projects"]
    assert (project["state"], project["count"]) == ("steady", 12)


def test_a_page_calls_no_project_steady_that_the_commands_may_find_drifting(machine, service, scratch):
    crew = Crew(machine, scratch)
    other = crew.admit("other", "--all")
    machine.attest(past(count=12) + daily(CAREFUL, 1, time.time() - DAY))
    dashboard.send(service, other.key, past(count=12) + daily(HASTY, 5, time.time() - DAY))
    [project] = crew.status().json["projects"]
    assert (project["state"], [each["signed"] for each in project["members"]]) == ("drifting", [True, False])
    assert machine.nukez("status", "--team").out.count("judged here, since no verdict was signed") == 1
    assert dashboard.data(service, machine.key, crew.id)["projects"][0]["state"] is None

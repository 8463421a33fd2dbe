"""`--format markdown`, for `status` and `compare`."""

import time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nukez_session_guard.cli.reports.markdown import bullets, code, table, words
from nukez_terminal import plain
from support.machines import CAREFUL, DAY, HASTY, daily, past, running
from support.markdown import HOSTILE, Rendered
from support.teams import Crew

A_DOLLAR = [{"model": "claude-opus-4-6", "input": 10_000, "cache_read": 90_000, "output": 36_200}]
MARKDOWN = ("--format", "markdown")
PIECES = [*HOSTILE.split(), *" `|\\\n-.:$_&#@!(1", "&amp;", "1.", "word", "\ud800"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip))
@example(HOSTILE)
@example("1. a")
@example("- a")
def test_any_name_reads_back_as_it_was(name):
    sentence = " ".join(plain(name).split())
    assert Rendered(f"### {code(name)}\n\n{bullets([words(name)])}").lines == [plain(name), sentence]
    cells = Rendered(table(["a", "b"], [[code(name), words(name)]]))
    assert cells.rows[1] == [plain(name), sentence]


def test_status_gives_the_alert_and_the_figures_but_no_receipt_id(machine):
    own = {"project_id": HOSTILE, "usage": A_DOLLAR}
    machine.attest(past(count=12, **own) + daily(HASTY, 4, time.time() - DAY, **own))
    ran = machine.nukez("status", "--project", HOSTILE, *MARKDOWN)
    facts, page = machine.nukez("status", "--project", HOSTILE, "--json").json, Rendered(ran.out)
    assert (ran.status, page.lines[0]) == (5, f"{HOSTILE}: drifting")
    assert any(line.endswith(facts["drift"]["alerts"][0]["message"]) for line in page.lines)
    assert page.row(HOSTILE)[2:4] == ["16", "$16.00"]
    assert facts["rates"]["reads_per_change"] == pytest.approx(
        (12 * 60 + 4 * 30) / (12 * 9 + 4 * 39), rel=0.1
    )
    assert page.rows[-1][:2] == [HOSTILE, f"{facts['rates']['reads_per_change']:.1f}"]
    assert "rcpt_" in facts["drift"]["alerts"][0]["detail"]
    assert "rcpt_" not in ran.out


def test_a_team_is_judged_without_the_projects_that_are_excluded_here(machine, scratch):
    crew = Crew(machine, scratch)
    machine.attest(past(count=12) + daily(CAREFUL, 1, time.time() - DAY))
    secret = {"project_id": "payroll"}
    crew.admit("@octocat").attest(past(count=12, **secret) + running(HASTY, 4, **secret))
    before = machine.nukez("status", "--team", *MARKDOWN)
    assert (before.status, {"payroll", "@octocat"} <= {*Rendered(before.out).code}) == (6, True)

    assert machine.nukez("exclude", "payroll", "--yes").status == 0
    after = machine.nukez("status", "--team", *MARKDOWN)
    assert (after.status, Rendered(after.out).row("orchard")[::3]) == (0, ["steady", "unknown"])
    assert "payroll" not in after.out + machine.nukez("status", "--team", "--format=prometheus").out
    for command in ("status", "compare"):
        assert "is excluded" in machine.nukez(command, "--team", "--project=payroll", *MARKDOWN).refusal


def test_an_excluded_project_raises_no_fleet_alert_in_another_ones_status(alone):
    alone.sign(past() + past(project_id="payroll") + running(HASTY, 4, project_id="payroll"))
    assert alone.nukez("status", "--project=orchard", *MARKDOWN).status == 6
    assert alone.nukez("exclude", "payroll").status == 0
    assert alone.nukez("status", "--project=orchard", *MARKDOWN, "--offline").status == 0
    for format in ("markdown", "prometheus"):
        assert "is excluded" in alone.nukez("status", "--project=payroll", "--format", format).refusal


def test_compare_has_the_rows_of_the_terminal_without_excluded_sessions(alone):
    now, hasty = time.time(), HASTY | {"agent": {"model": "<b>@octocat</b>"}}
    alone.sign(daily(CAREFUL, 20, now - 22 * DAY) + daily(hasty, 20, now - DAY))
    question = ("compare", "model=careful-1", "model=<b>@octocat</b>")
    printed = alone.nukez(*question).out.splitlines()
    secret = {"project_id": "payroll"}
    alone.sign(daily(CAREFUL, 2, now - 22 * DAY, **secret) + daily(hasty, 2, now - DAY, **secret))
    assert "(22 sessions)" in Rendered(alone.nukez(*question, *MARKDOWN).out).lines[0]

    assert alone.nukez("exclude", "payroll").status == 0
    page = Rendered(alone.nukez(*question, *MARKDOWN).out)
    assert page.lines[0] == printed[0]
    assert len(page.rows) > 5
    assert {"".join(row).replace(" ", "") for row in page.rows} < {each.replace(" ", "") for each in printed}
    changes = Rendered(alone.nukez("compare", *MARKDOWN).out)
    assert (changes.lines[0], changes.rows[-1][-1]) == (printed[0], "differs")


def test_a_mistyped_project_does_not_pass_for_a_new_one(alone):
    alone.sign(past(count=1))
    shown = [alone.nukez("status", "--project", name, *MARKDOWN).out for name in ("orchard", "orhcard")]
    assert ["check its name" in each for each in shown] == [False, True]


def test_one_format_at_a_time(alone):
    assert "leave one out" in alone.nukez("status", "--json", *MARKDOWN).refusal
    assert "'markdown'" in alone.nukez("compare", "--format=prometheus").refusal
    assert alone.nukez("status", "--format=json").json == alone.nukez("status", "--json").json


def test_what_evidence_tells_its_author_stays_out_of_the_markdown(machine, scratch):
    for project in ("orchard", "payroll"):
        machine.attest(
            past(count=2, project_id=project) + daily(HASTY, 2, time.time() - DAY, project_id=project)
        )
    assert machine.nukez("exclude", "payroll").status == 0
    sides = ("model=careful-1", "model=hasty-2")
    ran = machine.nukez("compare", *sides, "--evidence", scratch / "evidence.json", "--yes", *MARKDOWN)
    assert Rendered(ran.out).lines[0].count("(2 sessions)") == 2
    for private in ("payroll", str(scratch)):
        assert (private in ran.err, private in ran.out) == (True, False)

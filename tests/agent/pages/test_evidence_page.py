"""Evidence in the browser, held to what `nukez verify` finds in the same file."""

import copy
import json
import random
import re
import shlex
from pathlib import Path

import msgspec
import pytest
from playwright.sync_api import expect

from nukez_analysis.habits import HABITS
from nukez_analysis.models import model_names
from nukez_analysis.trials.plan import Arm
from nukez_analysis.trials.tries import Try
from nukez_protocol.series import SeriesLength
from nukez_session_guard import verify
from nukez_session_guard.recording.trials import register_plan, sign_tries
from nukez_session_guard.verification.evidence.statement import Statement, sign_statement
from support.browser import MARKUP, assert_legible, drop_files
from support.evidence import QUESTION, snapshots_in, two_models
from support.machines import Machine
from support.release import FOLDER
from support.samples import Key
from support.simulated_trials import plan_of, play
from support.trial_evidence import a_try, logged, run_snapshot, written


@pytest.fixture(scope="module")
def author(service, tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("author") / "home", service.url)


@pytest.fixture(scope="module")
def comparison(author):
    thinking = {"assistant_messages": 40, "thinking_messages": 10, "thinking_log_length": 60.0}
    sessions = two_models(today=True, tool_errors=2, **thinking)
    for number, each in enumerate(sessions):
        each["agent"] = each["agent"] | {"version": f"2.1.{number}"}
    sessions[0]["models_used"], sessions[1]["partly_read"] = 2, True
    sessions[2]["total_tool_calls"] = 1
    author.sign(sessions)
    path = author.home.with_name("comparison.json")
    assert author.nukez("compare", *QUESTION, "--yes", "--evidence", path).status == 0
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def plan():
    """With all that JavaScript would write otherwise than Python does."""
    limits = {"budget": 5.0, "tiny": 1e-7, "huge": 1e22, "seconds": 30, "é": 0.25}
    arms = Arm(f"model={MARKUP}", version="1.0"), Arm('model="naïve" 😀')
    return msgspec.structs.replace(plan_of(8, 1, random.Random(1), arms), limits=limits)


@pytest.fixture(scope="module")
def trial(author, plan):
    """A solves all and B nothing, and run 0 is void at first."""
    register_plan(author.settings, plan)
    first, *others = play(plan, lambda run: run.side == 0, run_snapshot)
    sign_tries(author.settings, [a_try(plan, 0, 1, "void"), a_try(plan, 0, 2, first.trial.outcome), *others])
    return written(author, plan)


@pytest.fixture
def examine(page, service):
    """Returns the page's checks, each with its status and its words."""
    page.goto(f"{service.url}/r/")

    def run(document):
        drop_files(page, {"evidence.json": document})
        expect(page.locator(".verdict")).to_be_visible()
        assert "passed" not in page.locator(".verdict").get_attribute("class")
        rows = page.locator("[data-check]").all()
        return {
            row.get_attribute("data-check"): (row.get_attribute("data-status"), row.locator("p").inner_text())
            for row in rows
        }

    return run


@pytest.fixture
def by_command(service):
    return lambda document: verify(document, url=service.url)


def assert_agree(shown, found):
    """The page's `gaps` is the command's `completeness`, without the dates."""
    statuses = {status for status, _ in shown.values()}
    assert ("failed" in statuses) == (found.result == "failed"), (shown, found.checks)
    if found.result != "failed":
        own = {check.name.replace("completeness", "gaps"): check for check in found.checks}
        for name, (status, words) in shown.items():
            assert status == ("not_checked" if name == "anchor" else own[name].status), (shown, own)
            if name != "anchor" and status == "not_checked" and name != "plan":
                assert words.lower().replace(". ", "; ").rstrip(".") == own[name].detail


def altered(document, change):
    change(document := copy.deepcopy(document))
    return document


def forge(receipt):
    receipt["signed_snapshot"] = receipt["signed_snapshot"].replace('"total_reads":', '"total_reads":1')


def test_a_comparison_is_checked_and_both_sides_are_drawn(page, examine, by_command, comparison, service):
    shown = examine(comparison)
    assert_agree(shown, by_command(comparison))
    assert shown["receipts"] == ("passed", "All 44 are signed and in the log.")
    expect(page.locator(".verdict h2")).to_contain_text(
        "without gaps. Its dates and its answer are not checked"
    )
    expect(page.locator(".arm strong")).to_have_text(["20 sessions", "22 sessions"])
    expect(page.locator(".notes")).to_contain_text("1 snapshot can")
    drawn = [each.get_attribute("data-rate") for each in page.locator(".spread").all()]
    assert drawn == [rate.name for rate in HABITS]
    reads = page.locator("[data-rate=research_per_change]")
    expect(reads.locator(".figure")).to_have_text(["median 7.0", "median 1.0"])
    expect(reads.locator("circle")).to_have_count(42)
    assert not [each.url for each in page.requests if each.method != "GET" or "rcpt_" in each.url]
    assert_legible(page)

    expect(page.locator(".install")).to_contain_text("operator has not said where to get it")
    Path("evidence.json").write_text(json.dumps(comparison))
    stranger = Machine(Path("stranger")).nukez(*shlex.split(page.locator(".command code").inner_text())[1:])
    assert (stranger.status, Path("answer.html").exists()) == (0, True), stranger


def test_every_gap_and_forgery_in_a_comparison_is_found(page, examine, by_command, comparison, author):
    series = SeriesLength(author.key.identity, snapshots_in(comparison)[0]["series"], 44)

    def restate(key=author.key, **changes):
        statement = msgspec.structs.replace(Statement(("orchard",), (series,), 0, 0), **changes)
        return lambda file: file.update(statement=msgspec.to_builtins(sign_statement(statement, key)))

    for change, title in [
        (lambda file: file["receipts"].pop(7), "chosen"),
        (lambda file: file["receipts"].pop(), "chosen"),
        (lambda file: file.pop("statement"), "chosen"),
        (lambda file: file["question"].update(projects=[]), "chosen"),
        (restate(Key()), "chosen"),
        (restate(erased=2), "chosen"),
        (restate(left_out=1), "chosen"),
        (restate(series=()), "chosen"),
        (
            lambda file: file["statement"].update(text=file["statement"]["text"].replace("44", "43")),
            "not hold",
        ),
        (lambda file: file.update(statement=7), "not hold"),
        (lambda file: file["receipts"].append(file["receipts"][0]), "not hold"),
        (lambda file: file["receipts"].append(None), "not hold"),
        (lambda file: forge(file["receipts"][-1]), "not hold"),
        (lambda file: file["receipts"][-1]["log"].update(index=0), "not hold"),
        (lambda file: file["receipts"][-1]["anchors"][0].update(root="00" * 32), "not hold"),
    ]:
        document = altered(comparison, change)
        assert_agree(examine(document), by_command(document))
        expect(page.locator(".verdict h2")).to_contain_text(title)
        expect(page.locator(".arm")).to_have_count(2 if title == "chosen" else 0)


def test_the_sides_are_those_of_the_command(page, examine, comparison, service):
    for a, b in [
        ("model=hasty-2", "model=vendor/Careful-1"),
        ("version=..2.1.9", "version=2.1.8.."),
        ("version=2.1.30", "version=2.1,model=careful-1"),
        ("date=2020-01-01..,model=hasty-2", "date=..2020-01-01"),
        ("agent=none", "model=hasty-2"),
    ]:
        document = comparison | {"question": comparison["question"] | {"a": a, "b": b}}
        examine(document)
        answer = verify(document, log_key=service.well_known["log"]["key"], offline=True).answer
        counts = [int(text.split()[0]) for text in page.locator(".arm strong").all_inner_texts()]
        assert counts == [answer.a.sessions, answer.b.sessions], (a, b)

    spellings = [
        *("us.anthropic.claude-opus-4-5-20251101-v1:0", "anthropic/claude-opus-4.5", "claude-opus-4-6[1m]"),
        *("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet-20240620", "claude-3-5-sonnet"),
        *("gpt-5-1-codex", "openai.gpt-4o-2024-08-06", "deepseek-v3", "a/", " Gemini-2.5-Pro "),
    ]
    named = "async (all) => [...(await import('/static/pages/receipt/selectors.js')).modelNames(all)]"
    assert dict(page.evaluate(named, spellings)) == model_names(spellings)


def test_a_file_of_0_2_0_is_checked_here_and_at_its_own_service(page, examine, service):
    document = json.loads((FOLDER / "0.2.0-evidence.json").read_text())
    expected = json.loads((FOLDER / "0.2.0-evidence.expected").read_text())
    assert examine(document)["receipts"][0] == "not_checked"
    expect(page.locator(".verdict")).to_contain_text("publishes no key for that log")
    expect(page.locator(".independent")).to_contain_text("Run the command that came with the file")

    keys = service.well_known | {"retired_logs": [{"key": expected["log_key"]}]}
    page.route("**/.well-known/*", lambda route: route.fulfill(json=keys))
    shown = examine(document)
    assert (shown["receipts"][0], "may be cut off" in shown["gaps"][1]) == ("passed", True)
    expect(page.locator(".arm strong")).to_have_text(
        [f"{expected['answer'][side]['sessions']} sessions" for side in "ab"]
    )


def test_a_trial_is_checked_and_drawn(page, examine, by_command, trial):
    shown = examine(trial)
    assert_agree(shown, by_command(trial))
    assert [shown[name][0] for name in ("receipts", "plan", "runs")] == ["passed"] * 3
    expect(page.locator(".arm strong")).to_have_text(["8 of 8", "0 of 8"])
    expect(page.locator(".arms")).to_contain_text(MARKUP)
    expect(page.locator(".arms")).to_contain_text("1 void try")
    expect(page.locator(".task")).to_have_count(8)
    assert_legible(page)


def test_every_missing_run_and_forgery_in_a_trial_is_found(
    page, examine, by_command, trial, plan, author, service
):
    def adding(each, key=author.key, instead=False):
        receipt = logged(service, key, each)
        return lambda file: file.update(receipts=[*file["receipts"][: -1 if instead else None], receipt])

    replacement = a_try(plan, 15, 1, "solved")
    link = {"stream": "a" * 32, "sequence": 1, "previous_hash": "b" * 64}
    for change, missing in [
        (adding(Try(replacement.trial, {**replacement.snapshot, **link}), instead=True), None),
        (lambda file: file["receipts"].pop(4), 1),
        (lambda file: file["receipts"].pop(0), 1),  # the void try
        (lambda file: file["receipts"].clear(), 16),
        (adding(a_try(plan, 15, 1, "solved"), Key(), instead=True), 1),
        (adding(a_try(plan, 3, 2, "solved")), None),
        (adding(a_try(plan, 16, 1, "solved")), None),
        (lambda file: file["receipts"].append(file["receipts"][3]), None),
        (lambda file: forge(file["receipts"][3]), None),
        (lambda file: file["plan"]["arms"].reverse(), None),
        (lambda file: file["plan"]["limits"].update(budget=5), None),
        (lambda file: file.update(plan_receipt=file["receipts"][0]), None),
        (lambda file: file.pop("plan_receipt"), None),
    ]:
        document = altered(trial, change)
        assert_agree(examine(document), by_command(document))
        expect(page.locator(".verdict h2")).to_contain_text("incomplete" if missing else "does not hold")
        expect(page.locator(".task").get_by_text("missing")).to_have_count(missing or 0)


def test_a_file_that_cannot_be_read_says_why(page, service, comparison, trial):
    page.goto(f"{service.url}/r/")
    for document, why in [
        (comparison | {"version": 1.0}, "of version 1"),
        (comparison | {"receipts": []}, "no list of receipts"),
        (comparison | {"question": None}, "question is missing or wrong"),
        (trial | {"plan": trial["plan"] | {"more": 1}}, "plan is missing or wrong"),
        (trial | {"plan": trial["plan"] | {"repeats": 2}}, "number of repeats"),
    ]:
        drop_files(page, {"evidence.json": document})
        expect(page.locator(".state")).to_contain_text(why)


def test_a_file_works_as_people_save_it(page, service, trial):
    page.goto(f"{service.url}/r/")
    text = json.dumps(trial, indent=1, ensure_ascii=False).replace("\n", "\r\n") + "\r\n\r\n"
    drop_files(page, {name: text.encode(name) for name in ("utf-8-sig", "utf-16")})
    expect(page.locator(".file > summary")).to_contain_text(["no run is missing"] * 2)


@pytest.mark.parametrize("kind", ["comparison", "trial"])
def test_verify_writes_the_whole_answer_as_one_page(page, request, kind, author, service, scratch):
    path = scratch / f"{MARKUP}.json"
    path.write_text(json.dumps(request.getfixturevalue(kind)))
    ran = author.nukez("verify", path, "--url", service.url, "--html", "answer.html", "--json")
    assert (ran.status, ran.err) == (0, "Wrote answer.html\n"), ran
    assert str(scratch) not in Path("answer.html").read_text()
    page.goto(Path("answer.html").resolve().as_uri())
    expect(page.locator(".verdict.passed")).to_contain_text("a local chain")
    expect(page.locator("[data-check]")).to_have_count(len(ran.json["checks"]))
    for words in (ran.json["answer"]["sentence"], *ran.json["limits"], *ran.json["notes"], MARKUP):
        expect(page.locator("main")).to_contain_text(words)
    expect(page.locator(".comparison .badge").first).to_have_text({"trial": "Worse"}.get(kind, "Differs"))
    expect(page.locator(".task")).to_have_count(8 * (kind == "trial"))
    assert len(page.requests) == 1
    assert_legible(page)

    Path(path.name).write_text(path.read_text())
    stranger = Machine(scratch / "stranger").nukez(
        *shlex.split(page.locator(".copyable code").inner_text())[1:]
    )
    assert (stranger.status != 1, ran.json["answer"]["sentence"] in stranger.out) == (True, True), stranger
    assert re.search(r"^passed +receipts", stranger.out, re.MULTILINE)


def test_the_page_of_a_forgery_has_no_answer_and_no_file_is_lost(page, author, service, trial):
    Path("forged").write_text(text := json.dumps(altered(trial, lambda file: forge(file["receipts"][3]))))
    assert author.nukez("verify", "forged", "--url", service.url, "--html", "answer.html").status == 1
    page.goto(Path("answer.html").resolve().as_uri())
    expect(page.locator(".verdict.failed")).to_contain_text("Not valid")
    expect(page.locator(".sentences, .arm, .comparison")).to_have_count(0)
    for name in ("forged", "other.json", "."):
        assert "--html" in author.nukez("verify", "forged", "--html", name).refusal
    assert Path("forged").read_text() == text


def test_the_commands_use_the_operators_source_address(page, start_service):
    source = "https://git.example/our/nukez.git"
    service = start_service(NUKEZ_SOURCE_URL=source)
    spec = f"git+{source}#subdirectory=client"
    page.goto(service.url)
    expect(page.locator("#install code")).to_have_text(f'pipx install "{spec}"')
    page.goto(f"{service.url}/r/{service.attest()['receipt_id']}")
    expect(page.locator(".command code")).to_contain_text(f'pipx run --spec "{spec}" nukez verify http')
    for wrong in ("nukez-client", "https://me:secret@git.example/x", "https://git.example/$(x)"):
        service.env["NUKEZ_SOURCE_URL"] = wrong
        assert "NUKEZ_SOURCE_URL is not valid" in service.run("doctor").stderr

"""Every role against every route and record: real processes, PostgreSQL, two workers."""

import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from nukez_protocol import Receipt, locker_id
from nukez_protocol.records import Found, sign_record
from nukez_protocol.signatures import Ed25519Key
from nukez_protocol.tokens import sign_revocation, sign_team_token
from support import records, samples
from support.samples import Key
from support.service import Service

ANSWERS = {
    "ok": (200, None),
    "new": (201, None),
    "done": (204, None),
    "401": (401, "invalid_token"),
    "out": (403, "not_a_member"),
    "gone": (403, "key_retired"),
    "deny": (403, "signer_not_allowed"),
    "not-own": (403, "wrong_locker"),
    "rule": (422, "invalid_record"),
}

# `shared` is a team's snapshots, projects and erasures, and `locker` a locker's snapshots, projects and
# records. `swapped` asks all seven routes with the other kind of token.
READS = """
            roster  shared  locker  another's  swapped
admin       ok      ok      ok      not-own    401
member      ok      ok      ok      not-own    401
agent       ok      out     ok      not-own    401
removed     out     out     ok      not-own    401
outsider    out     out     ok      not-own    401
retired     gone    gone    gone    not-own    401
blocked     ok      ok      ok      not-own    401
invite      ok      out     ok      not-own    401
spent       out     out     ok      not-own    401
expired     out     out     ok      not-own    401
withdrawn   out     out     ok      not-own    401
"""

# From left to right, so a key has left by the time that it joins. In an invite's row, `join` is a newcomer's.
WRITES = """
            invite  widen  narrow  remove  leave  join  found  snapshot  erase  revoke  retire
admin       new     new    new     new     new    rule  new    new       new    done    new
member      rule    new    new     rule    new    rule  new    new       new    done    new
agent       rule    new    new     rule    new    rule  new    new       new    done    new
removed     out     rule   new     out     out    rule  new    new       new    done    new
outsider    out     out    out     out     out    new   new    new       new    done    new
retired     gone    gone   new     gone    gone   gone  gone   deny      gone   done    gone
blocked     deny    deny   new     deny    new    deny  deny   deny      new    done    new
invite      out     out    out     out     out    new   new    new       new    done    new
spent       out     out    out     out     out    out   new    new       new    done    new
expired     out     out    out     out     out    out   new    new       new    done    new
withdrawn   out     out    out     out     out    out   new    new       new    done    new
"""


def rows(table):
    columns, *lines = (line.split() for line in table.strip().splitlines())
    return {role: dict(zip(columns, cells, strict=True)) for role, *cells in lines}


@pytest.fixture(scope="module")
def workers(tmp_path_factory, postgres):
    settings = {"NUKEZ_DATABASE_URL": postgres.new_database()}
    with Service(tmp_path_factory.mktemp("service"), settings, ["--workers", 2]) as running:
        running.http.headers["Connection"] = "close"  # so that either worker may take the next request
        yield running
        running.audit("--offline")


def post(service, record):
    return service.http.post("/v1/records", json=record.to_dict())


def new_team(service):
    return records.Team(send=lambda record: post(service, record).raise_for_status())


def team_bearer(service, key, team_id):
    now = int(time.time())
    return {"Authorization": f"Bearer {sign_team_token(key, service.url, team_id, now, now + 600)}"}


def word(*responses):
    """The table's word for the one answer that all of these gave."""
    [answer] = {(each.status_code, each.json()["code"] if each.is_error else None) for each in responses}
    return next((name for name, known in ANSWERS.items() if known == answer), answer)


def take_role(service, team, role, key):
    if isinstance(key, Ed25519Key):
        team.add(team.invite(key, expires_at=int(time.time()) + (-1 if role == "expired" else 600)))
    elif role != "outsider":
        team.admit("tried", role if role in ("admin", "agent") else "member", ("orchard",), key=key)
    if role in ("removed", "withdrawn"):
        team.add(team.remove(key))
    elif role == "spent":
        team.add(team.join(Key(), key))
    elif role == "retired":
        post(service, records.retire(key, service.url)).raise_for_status()  # other bytes than those tried
    elif role == "blocked":
        assert service.run("block", key.identity).returncode == 0


def try_reading(service, team, key):
    own, other = locker_id(key.identity), team.admin.locker_id
    read_token, team_token = service.bearer(key), team_bearer(service, key, team.id)

    def of_team(token, *routes):
        return [service.http.get(f"/v1/teams/{team.id}/{route}", headers=token) for route in routes]

    def of_locker(locker, token):
        routes = ("snapshots", "projects", "records")
        return [service.http.get(f"/v1/lockers/{locker}/{route}", headers=token) for route in routes]

    shared = ("snapshots", "projects", "erasures")
    return {
        "roster": word(*of_team(team_token, "records")),
        "shared": word(*of_team(team_token, *shared)),
        "locker": word(*of_locker(own, read_token)),
        "another's": word(*of_locker(other, read_token)),
        "swapped": word(*of_team(read_token, "records", *shared), *of_locker(own, team_token)),
    }


def try_writing(service, team, key, entry):
    def extend(record):
        answer = post(service, record)
        if answer.is_success:
            team.records.append(record)
        return word(answer)

    colleague, fresh = team.admit(), Ed25519Key()
    team.add(team.invite(fresh))
    revocation = sign_revocation(key, service.url, int(time.time()) - 60)
    return {
        "invite": extend(team.invite(Ed25519Key(), by=key)),
        "widen": extend(team.share(key, "all")),
        "narrow": extend(team.share(key, ())),
        "remove": extend(team.remove(colleague, by=key)),
        "leave": extend(team.remove(key, by=key)),
        "join": extend(team.join(Key(), key) if isinstance(key, Ed25519Key) else team.join(key, fresh)),
        "found": word(post(service, sign_record(Found(team.audience, "Own", "me", "all", "1"), key))),
        "snapshot": word(service.http.post("/v1/snapshots", json=samples.submission(key))),
        "erase": word(post(service, records.erase(key, [entry]))),
        "revoke": word(
            service.http.post(
                f"/v1/lockers/{locker_id(key.identity)}/revocations", content=msgspec.json.encode(revocation)
            )
        ),
        "retire": word(post(service, records.retire(key))),
    }


@pytest.mark.parametrize("role", rows(READS))
def test_every_role_against_every_route_and_record(workers, role):
    team = new_team(workers)
    key = Ed25519Key() if role in ("invite", "spent", "expired", "withdrawn") else Key()
    entry = Receipt.from_dict(workers.attest(key)).oev.entry
    take_role(workers, team, role, key)
    assert try_reading(workers, team, key) == rows(READS)[role]
    assert try_writing(workers, team, key, entry) == rows(WRITES)[role]


def test_an_outsider_cannot_tell_whether_a_team_exists(workers):
    team, key = new_team(workers), Key()
    answers = []
    for team_id in (team.id, "team_" + "0" * 32):
        team.id = team_id
        reading = workers.http.get(f"/v1/teams/{team.id}/records", headers=team_bearer(workers, key, team.id))
        answers.append((reading.json(), post(workers, team.share(key, "all")).json()))
    assert answers[0] == answers[1]


def test_of_records_that_follow_the_same_one_exactly_one_gets_in(workers):
    team = new_team(workers)
    rivals = [team.invite(Ed25519Key()) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda record: post(workers, record), rivals))
    [winner] = [record for record, answer in zip(rivals, answers, strict=True) if answer.status_code == 201]
    refusals = [answer.json() for answer in answers if answer.is_error]
    assert [(each["code"], each["newest"]) for each in refusals] == [
        ("stale_roster", winner.oev.entry.hex())
    ] * 7


def test_a_revocation_ends_team_tokens_and_no_token_opens_another_team(workers):
    team = new_team(workers)
    other = records.Team(team.admin, send=lambda record: post(workers, record))
    token = team_bearer(workers, team.admin, team.id)
    assert word(workers.http.get(f"/v1/teams/{other.id}/records", headers=token)) == "401"
    assert word(workers.http.get(f"/v1/teams/{team.id}/records", headers=token)) == "ok"
    revocation = msgspec.json.encode(sign_revocation(team.admin, workers.url, int(time.time()) + 1))
    workers.http.post(f"/v1/lockers/{team.admin.locker_id}/revocations", content=revocation)
    assert word(workers.http.get(f"/v1/teams/{team.id}/records", headers=token)) == "401"


def test_a_team_reads_only_what_is_shared_and_below_a_cutoff(workers):
    team = new_team(workers)
    member, token = team.admit(projects=("orchard", "pears")), team_bearer(workers, team.admin, team.id)
    early, late = (workers.attest(member, session_id="s", total_tool_calls=calls) for calls in (1, 2))
    private, pears = (workers.attest(member, project_id=name) for name in ("private", "pears"))

    def listed(route):
        page = workers.http.get(f"/v1/teams/{team.id}/{route}", headers=token).raise_for_status().json()
        return [each["receipt_id"] for each in page["receipts"]]

    erasures = [records.erase(member, [Receipt.from_dict(each).oev.entry]) for each in (private, pears)]
    assert listed("snapshots?latest=true") == [pears["receipt_id"], late["receipt_id"]]
    assert word(*(post(workers, each) for each in erasures)) == "new"
    assert listed("erasures") == [erasures[1].oev.receipt_id]
    team.add(team.remove(member, late["log"]["index"]))
    assert listed("snapshots?latest=true") == listed("snapshots") == [early["receipt_id"]]
    assert listed("erasures") == []


def test_a_member_cannot_outrun_its_removal(workers):
    team = new_team(workers)
    member = team.admit()
    for number in range(9):  # its join was the first
        team.add(team.share(member, (str(number),)))
    answer = post(workers, team.share(member, "all"))
    assert (answer.status_code, 3000 < int(answer.headers["retry-after"]) <= 3600) == (429, True)
    team.add(team.remove(member))

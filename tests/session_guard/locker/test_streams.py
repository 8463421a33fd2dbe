import sqlite3

import pytest

from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.locker.streams import Streams
from support.samples import Key, snapshot


def sign_sessions(key, numbers, **changes):
    snapshots = [snapshot(session_id=f"s{number}", timestamp=number, **changes) for number in numbers]
    return Streams(load_settings()).queue_many(snapshots, key)


def test_the_newest_sessions_are_those_with_the_latest_snapshots():
    key, streams = Key(), Streams(load_settings())
    sign_sessions(key, [3, 1, 4, 2])
    sign_sessions(key, [9], project_id="another")
    streams.queue(snapshot(session_id="s1", timestamp=5, total_tool_calls=999), key)

    def found(*project, **selection):
        signed = streams.furthest(key.identity, *project, **selection)
        return [(each.snapshot["session_id"], each.snapshot["timestamp"]) for each in signed]

    assert found("orchard", newest=2) == found("orchard", since=4) == [("s4", 4), ("s1", 5)]
    assert found(newest=1) == found(session="s9") == [("s9", 9)]
    assert found("orchard", session="s9") == found(attested=True) == []


@pytest.mark.parametrize(
    "selection",
    [
        {"project": "orchard", "newest": 5},
        {"project": "orchard", "newest": 5, "attested": True},
        {"project": "orchard", "session": "s995"},
        {"session": "s995"},
        {"project": "orchard", "since": 995},
        {"since": 995},
    ],
    ids=str,
)
def test_a_selection_takes_the_same_steps_at_ten_times_the_history(selection, monkeypatch):
    key, steps, connect = Key(), [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def cost():
        steps.clear()
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            Streams(load_settings()).furthest(key.identity, **selection)
        return len(steps)

    sign_sessions(key, range(980, 1000))
    before = cost()
    sign_sessions(key, range(800, 980))
    assert 0 < cost() <= before + 5

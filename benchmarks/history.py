"""Measure what a long history costs the hooks' worker and `nukez status`.

    PYTHONPATH=tests python benchmarks/history.py [--sessions 2000 20000] [--rounds 5]

Each history has a scratch home and a real service. Half of its sessions are in one project, all are attested,
and every transcript is still on disk. The two are measured in turns. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil

from nukez_session_guard.hooks.launch import stop_worker, worker_pid
from nukez_session_guard.locker.streams import Streams
from support.machines import Machine
from support.programs import script
from support.service import Service
from support.transcripts import Transcript
from support.waiting import wait_for

MOST_TIMES = 1.5
MOST_SECONDS = 10.0
STOPS_AT_ONCE = 30
TURNS = 5
SECONDS_BETWEEN_SESSIONS = 1200


class Developer:
    """One machine with a past, whose agent works in the project `shop`."""

    def __init__(self, folder: Path, url: str) -> None:
        self._folder, self._machine = folder, Machine(folder / "nukez", url)
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder), **self._machine.env}
        self._random = random.Random(0)

    def make_past(self, sessions: int) -> None:
        for number in range(sessions):
            start = time.time() - (sessions - number + 6) * SECONDS_BETWEEN_SESSIONS
            session = self._session("shop" if number % 2 else f"other-{number % 20}", start)
            os.utime(self._save(session), (session.time, session.time))
        self._nukez("init", "--yes", "--agent", "claude-code")
        self._nukez("flush")
        self.status()  # the first one replays the whole past, once

    def turns(self) -> tuple[float, float]:
        """The worker's CPU seconds for a session's first turn, with its own start, and for a later one."""
        self.stop_worker()
        session, used = self._session("shop", time.time() - 300), []
        for _ in range(1 + TURNS):
            self._stop(session.work(4, 1))
            self._wait_until_delivered([session])
            used.append(self._worker_seconds())
        self.stop_worker()
        return used[0], (used[-1] - used[0]) / TURNS

    def status(self) -> float:
        """Its CPU seconds, with the check of the service that it makes."""
        before = _children_seconds()
        result = self._nukez("status", "--project", "shop", "--json")
        if result.stderr or json.loads(result.stdout)["state"] != "steady":
            sys.exit(f"status found fault: {result.stderr or json.loads(result.stdout)['reason']}")
        return _children_seconds() - before

    def stops_at_once(self) -> float:
        """Seconds from the first hook, with no worker running, until every session has its receipt."""
        sessions = [self._session("shop", time.time() - 300) for _ in range(STOPS_AT_ONCE)]
        began = time.monotonic()
        with ThreadPoolExecutor(STOPS_AT_ONCE) as pool:
            list(pool.map(self._stop, sessions))
        self._wait_until_delivered(sessions)
        seconds = time.monotonic() - began
        self.stop_worker()
        return seconds

    def stop_worker(self) -> None:
        """Leave no session for the next worker to take up."""
        stop_worker(self._machine.home)
        for note in (self._machine.home / "hooks/open").glob("*"):
            note.unlink()

    def _session(self, project: str, start: float) -> Transcript:
        session = Transcript(f"/work/{project}", start)
        return session.work(self._random.randint(9, 15), self._random.randint(2, 4))

    def _save(self, session: Transcript) -> Path:
        return session.save(self._folder / ".claude/projects" / session.common["cwd"].replace("/", "-"))

    def _stop(self, session: Transcript) -> None:
        event = {"hook_event_name": "Stop", "transcript_path": str(self._save(session))}
        self._nukez("hook", given=json.dumps(event))

    def _wait_until_delivered(self, sessions: Sequence[Transcript]) -> None:
        streams, identity = Streams(self._machine.settings), self._machine.key.identity

        def has_receipt(session: Transcript) -> bool:
            found = streams.furthest(identity, "shop", session=session.id, attested=True)
            return bool(found) and found[0].snapshot["total_tool_calls"] == len(session.entries) // 2

        wait_for(lambda: all(map(has_receipt, sessions)), "the receipts", timeout=300, every=0.1)

    def _worker_seconds(self) -> float:
        """Once it has come to rest, so that fetching the baseline counts with the first turn."""
        worker = psutil.Process(worker_pid(self._machine.home) or -1)
        wait_for(lambda: worker.num_threads() == 1, "the worker to rest")
        return float(sum(worker.cpu_times()[:2]))

    def _nukez(self, *arguments: str, given: str = "") -> "subprocess.CompletedProcess[str]":
        command = [script("nukez"), *arguments]
        result = subprocess.run(
            command, env=self._env, cwd=self._folder, input=given, capture_output=True, text=True
        )
        if result.returncode and arguments[0] != "status":
            sys.exit(f"nukez {arguments[0]} failed: {result.stdout}{result.stderr}")
        return result


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(developers: Sequence[Developer], rounds: int) -> bool:
    results: list[list[tuple[float, ...]]] = [[] for _ in developers]
    for _ in range(rounds):
        for developer, own in zip(developers, results, strict=True):
            own.append((*developer.turns(), developer.status(), developer.stops_at_once()))
    shorter, longer = (list(zip(*own, strict=True)) for own in results)
    met = True
    for at, what in enumerate(["Worker, first turn, CPU", "Worker, later turn, CPU", "status, CPU"]):
        short, long = statistics.median(shorter[at]), statistics.median(longer[at])
        print(f"{what:<32}{short:>9.3f} s{long:>9.3f} s  {long / short:.2f} times (target {MOST_TIMES})")
        met &= long <= MOST_TIMES * short
    short, long = max(shorter[-1]), max(longer[-1])
    what = f"{STOPS_AT_ONCE} stops, slowest round"
    print(f"{what:<32}{short:>9.1f} s{long:>9.1f} s  (target {MOST_SECONDS:g} s)")
    return met and max(short, long) <= MOST_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sessions", type=int, nargs=2, default=[2000, 20000])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("NUKEZ_")]:
        del os.environ[name]
    with ExitStack() as stack:
        developers = []
        for sessions in options.sessions:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            developers.append(Developer(folder, stack.enter_context(Service(folder / "service")).url))
            stack.callback(developers[-1].stop_worker)
            developers[-1].make_past(sessions)
        print(f"{'Sessions':<32}" + "".join(f"{sessions:>11,}" for sessions in options.sessions), flush=True)
        return 0 if measure(developers, options.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Time the hooks and the status line against `python -c pass`, and measure what its worker costs.

    python benchmarks/hook.py [--rounds 40] [--megabytes 100] [--release OLD_NUKEZ]

The real hook and worker run in a scratch home, with no service. Each round adds a tool call to the
transcript, and then runs the commands in turn. Another release has a home and a worker of its own, and is
compared by CPU time. Exits 1 if the target is missed or a call goes uncounted.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from nukez_session_guard.agents.hooks.command import HookCommand
from nukez_session_guard.history import History
from nukez_session_guard.hooks.launch import stop_worker, worker_pid

MOST_TIMES_PYTHON = 5
SECONDS_BETWEEN_CALLS = 1.3  # slow enough that the worker reads after every call, which is its worst case

NUKEZ = str(Path(sys.executable).with_name("nukez"))
PYTHON = [sys.executable, "-c", "pass"]


def hook(nukez: str) -> list[str]:
    return [nukez, "hook"]


def status_line(nukez: str) -> list[str]:
    return [nukez, "statusline"]


def before_call(nukez: str) -> list[str]:
    """All that Claude Code and Codex wait for."""
    return ["sh", "-c", HookCommand((nukez,)).if_paused()]


class Seconds(NamedTuple):
    waited: float  # until the command has exited and its pipes are closed, which is what an agent waits for
    cpu: float


class Client:
    """One release of `nukez`, in a scratch home."""

    def __init__(self, nukez: str, folder: Path) -> None:
        self.nukez = nukez
        self.home = folder / "nukez"
        self.variables = dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "XDG_DATA_HOME"), str(folder))
        # An installed package is compiled. This keeps the bytecode out of a checkout.
        self.variables["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        self.variables |= {
            "PATH": os.defpath,
            "NUKEZ_HOME": str(self.home),
            "NUKEZ_URL": "http://127.0.0.1:1",
        }

    def run(self, command: list[str], event: bytes) -> Seconds:
        began, used = time.perf_counter(), children_cpu()
        subprocess.run(command, input=event, env=self.variables, capture_output=True, check=True)
        return Seconds(time.perf_counter() - began, children_cpu() - used)

    def worker_cpu(self) -> float:
        return float(sum(psutil.Process(worker_pid(self.home) or -1).cpu_times()[:2]))


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Session:
    def __init__(self, folder: Path) -> None:
        self.id = str(uuid.uuid4())
        self.path = folder / f"{self.id}.jsonl"
        self.calls = 0

    def call(self) -> bytes:
        """Add a call with a 4 kB result, and return its hook's input."""
        call, output = f"toolu_{uuid.uuid4().hex}", "x" * 4000
        name, arguments = [
            ("Read", {"file_path": f"src/module_{self.calls // 3 % 1000}.py"}),
            ("Bash", {"command": f"rg name_{self.calls} src | head"}),
            ("Edit", {"file_path": f"src/module_{self.calls // 3 % 1000}.py"}),
        ][self.calls % 3]
        blocks = {
            "assistant": {"type": "tool_use", "id": call, "name": name, "input": arguments},
            "user": {"type": "tool_result", "tool_use_id": call, "content": output},
        }
        common = {"cwd": "/srv/shop", "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        with self.path.open("a") as file:
            for kind, block in blocks.items():
                message = {"id": f"msg_{call}", "content": [block]}
                print(
                    json.dumps({"type": kind, "uuid": kind + call, "message": message, **common}), file=file
                )
        self.calls += 1
        event = {"hook_event_name": "PostToolUse", "session_id": self.id, "transcript_path": str(self.path)}
        return json.dumps(
            {**event, "tool_name": name, "tool_input": arguments, "tool_response": output}
        ).encode()


def catch_up(clients: Sequence[Client], session: Session) -> None:
    """Fire each client's hook, and wait until our worker has counted every call."""
    event = session.call()
    for client in clients:
        client.run(hook(client.nukez), event)
    home, deadline = clients[0].home, time.monotonic() + 300
    while not (seen := History(home).session(session.id)) or seen.snapshot.total_tool_calls != session.calls:
        if time.monotonic() > deadline:
            sys.exit(f"the worker did not count {session.calls} calls")
        time.sleep(0.2)


def compare(
    case: str,
    clients: Sequence[Client],
    session: Session,
    rounds: int,
    command: Callable[[str], list[str]] = hook,
    *,
    without_worker: bool = False,
) -> float:
    pythons: list[float] = []
    times: dict[Client, list[Seconds]] = {client: [] for client in clients}
    for turn in range(rounds):
        event = session.call()
        pythons.append(clients[0].run(PYTHON, event).waited)
        for client in clients[:: -1 if turn % 2 else 1]:
            times[client].append(client.run(command(client.nukez), event))
            if without_worker:
                stop_worker(client.home)
    ours, *others = times.values()
    python, waited = statistics.median(pythons), statistics.median(each.waited for each in ours)
    line = (
        f"{case:<36} python {python * 1e3:5.1f} ms, hook {waited * 1e3:5.1f} ms, ratio {waited / python:.1f}"
    )
    for theirs in others:
        ratio = statistics.median(own.cpu / other.cpu for own, other in zip(ours, theirs, strict=True))
        line += f"; {ratio:.2f} of the release's CPU"
    print(line, flush=True)
    return waited / python


def worker_cost(clients: Sequence[Client], session: Session, calls: int = 15) -> None:
    catch_up(clients, session)
    before = [client.worker_cpu() for client in clients]
    for _ in range(calls):
        event = session.call()
        for client in clients:
            client.run(hook(client.nukez), event)
        time.sleep(SECONDS_BETWEEN_CALLS)
    costs = ((client.worker_cpu() - used) / calls for client, used in zip(clients, before, strict=True))
    print(f"{'':<36} worker", " against ".join(f"{each * 1e3:.0f}" for each in costs), "ms of CPU a call")


def measure(clients: Sequence[Client], session: Session, rounds: int, megabytes: float) -> list[float]:
    catch_up(clients, session)
    print(f"The worker starts in {clients[0].worker_cpu():.2f} s of CPU. Medians of {rounds} rounds:")
    ratios = [
        compare("start of a transcript", clients, session, rounds),
        compare("the test for a pause, before a call", clients, session, rounds, before_call),
        compare("the status line", clients, session, rounds, status_line),
    ]
    worker_cost(clients, session)
    while session.path.stat().st_size < megabytes * 1e6:
        session.call()
    catch_up(clients, session)
    ratios.append(compare(f"end of {megabytes:g} MB ({session.calls:,} calls)", clients, session, rounds))
    worker_cost(clients, session)
    ratios.append(compare("the same, starting the worker", clients, session, rounds, without_worker=True))
    for client in clients:
        del client.variables["NUKEZ_HOME"]
    catch_up(clients, session)
    ratios.append(compare("the same, NUKEZ_HOME unset", clients, session, rounds))
    catch_up(clients, session)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--release", type=os.path.abspath, help="another release's nukez, to compare with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clients = [Client(NUKEZ, folder / "new")]
        if options.release:
            clients.append(Client(options.release, folder / "old"))
        try:
            worst = max(measure(clients, Session(folder), options.rounds, options.megabytes))
        finally:
            for client in clients:
                stop_worker(client.home)
    print(f"Worst ratio {worst:.1f} (target {MOST_TIMES_PYTHON})")
    return 0 if worst <= MOST_TIMES_PYTHON else 1


if __name__ == "__main__":
    sys.exit(main())

"""Time the hooks and the status line against `python -c pass`, and measure what its worker costs.

    python benchmarks/hook.py [--rounds 40] [--megabytes 100]

The real hook and worker run in a scratch home, with no service. Each round adds a tool call to the
transcript, and then runs both commands. Exits 1 if the target is missed or a call goes uncounted.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from nukez_session_guard.agents.hooks.command import HookCommand
from nukez_session_guard.history import History
from nukez_session_guard.home.folder import home_folder
from nukez_session_guard.hooks.launch import worker_pid

MOST_TIMES_PYTHON = 5
SECONDS_BETWEEN_CALLS = 1.3  # slow enough that the worker reads after every call, which is its worst case

HOOK = [str(Path(sys.executable).with_name("nukez")), "hook"]
STATUS_LINE = [HOOK[0], "statusline"]
BEFORE_CALL = ["sh", "-c", HookCommand((HOOK[0],)).if_paused()]  # all that Claude Code and Codex wait for
PYTHON = [sys.executable, "-c", "pass"]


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

    def catch_up(self) -> None:
        """Fire a hook, and wait until the worker has counted every call."""
        run(HOOK, self.call())
        deadline = time.monotonic() + 300
        while (
            seen := History(home()).session(self.id)
        ) is None or seen.snapshot.total_tool_calls != self.calls:
            if time.monotonic() > deadline:
                sys.exit(f"the worker did not count {self.calls} calls")
            time.sleep(0.2)


def home() -> Path:
    return Path(home_folder())


def run(command: list[str], event: bytes) -> float:
    """Seconds until the command has exited and its pipes are closed, which is what an agent waits for."""
    began = time.perf_counter()
    subprocess.run(command, input=event, capture_output=True, check=True)
    return time.perf_counter() - began


def worker_cpu() -> float:
    return float(sum(psutil.Process(worker_pid(home()) or -1).cpu_times()[:2]))


def end_worker() -> None:
    while pid := worker_pid(home()):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).kill()
        time.sleep(0.01)


def compare(
    case: str, session: Session, rounds: int, after: Callable[[], None] = lambda: None, hook: list[str] = HOOK
) -> float:
    pythons, hooks = [], []
    for _ in range(rounds):
        event = session.call()
        pythons.append(run(PYTHON, event))
        hooks.append(run(hook, event))
        after()
    python, ours = statistics.median(pythons), statistics.median(hooks)
    print(f"{case:<36} python {python * 1e3:5.1f} ms, hook {ours * 1e3:5.1f} ms, ratio {ours / python:.1f}")
    return ours / python


def worker_cost(session: Session, calls: int = 15) -> None:
    session.catch_up()
    before = worker_cpu()
    for _ in range(calls):
        run(HOOK, session.call())
        time.sleep(SECONDS_BETWEEN_CALLS)
    print(f"{'':<36} worker {(worker_cpu() - before) / calls * 1e3:.0f} ms of CPU a call")


def measure(scratch: Path, rounds: int, megabytes: float) -> list[float]:
    session = Session(scratch)
    session.catch_up()
    print(f"The worker starts in {worker_cpu():.2f} s of CPU. Medians of {rounds} rounds:")
    ratios = [compare("start of a transcript", session, rounds)]
    ratios.append(compare("the test for a pause, before a call", session, rounds, hook=BEFORE_CALL))
    ratios.append(compare("the status line", session, rounds, hook=STATUS_LINE))
    worker_cost(session)
    while session.path.stat().st_size < megabytes * 1e6:
        session.call()
    session.catch_up()
    ratios.append(compare(f"end of {megabytes:g} MB ({session.calls:,} calls)", session, rounds))
    worker_cost(session)
    end_worker()
    ratios.append(compare("the same, starting the worker", session, rounds, end_worker))
    del os.environ["NUKEZ_HOME"]
    session.catch_up()
    ratios.append(compare("the same, NUKEZ_HOME unset", session, rounds))
    session.catch_up()
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--megabytes", type=float, default=100)
    options = parser.parse_args()
    for name in list(os.environ):
        if name.startswith(("NUKEZ_", "XDG_", "CODEX_", "GEMINI_", "COPILOT_", "OPENCODE_")):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "NUKEZ_HOME", "LOCALAPPDATA"), folder))
        os.environ["NUKEZ_URL"] = "http://127.0.0.1:1"
        try:
            worst = max(measure(Path(folder), options.rounds, options.megabytes))
        finally:
            end_worker()
    print(f"Worst ratio {worst:.1f} (target {MOST_TIMES_PYTHON})")
    return 0 if worst <= MOST_TIMES_PYTHON else 1


if __name__ == "__main__":
    sys.exit(main())

"""Time a first `nukez scan` beside other programs, and measure its memory. Needs Linux.

    python benchmarks/scan.py FOLDER_OF_TRANSCRIPTS [--ccusage PROGRAM] [--release PROGRAM]

Each program is a process with an empty home folder, in which Claude Code's history is the given folder. They
run in turns. Exits 1 if a target is missed.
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
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

# The most that a scan's elapsed time may be, as a multiple of each other program's.
TARGETS = {"json.loads": 1.5, "ccusage": 1.5, "release": 1.0}
MOST_MEGABYTES = 200

BARE_LOOP = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    with path.open("rb") as file:
        for line in file:
            try:
                json.loads(line)
            except ValueError:
                pass
"""


NUKEZ = Path(sys.executable).with_name("nukez")


class Run(NamedTuple):
    cpu: float
    elapsed: float
    megabytes: float
    output: bytes


def measure(history: Path, *command: str | Path, watch_memory: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as output:
        Path(home, "projects").symlink_to(history)
        environment = {"PATH": os.environ["PATH"], "HOME": home, "CLAUDE_CONFIG_DIR": home}
        began, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(
            command, env=environment, cwd=home, stdout=output, stderr=subprocess.DEVNULL
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
            peak = max(peak, megabytes_held(process.pid))
            time.sleep(0.01)
        _, status, usage = ended
        elapsed, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command[0]} failed with status {process.returncode}")
        output.seek(0)
        return Run(usage.ru_utime + usage.ru_stime, elapsed, max(peak, usage.ru_maxrss / 976), output.read())


def megabytes_held(process_id: int) -> float:
    """By a process and its children. A page that they share counts once."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(process_id)
        return sum(each.memory_full_info().pss for each in (process, *process.children())) / 1e6
    return 0.0


def speed(folder: Path, others: dict[str, list[str | Path]], rounds: int) -> bool:
    first = measure(folder, NUKEZ, "scan", "--json", watch_memory=True)  # this also warms the caches
    size = sum(path.stat().st_size for path in folder.rglob("*.jsonl"))
    sessions = json.loads(first.output)["sessions"]
    print(f"{len(sessions)} sessions, {size / 1e6:.0f} MB, median of {rounds} rounds")
    commands: dict[str, list[str | Path]] = {"scan": [NUKEZ, "scan"], **others}
    turns = [{name: measure(folder, *command) for name, command in commands.items()} for _ in range(rounds)]
    met = first.megabytes < MOST_MEGABYTES
    for name in commands:
        elapsed = statistics.median(turn[name].elapsed for turn in turns)
        cpu = statistics.median(turn[name].cpu for turn in turns)
        print(f"{name:>10}: {elapsed:.2f} s elapsed, {cpu:.2f} s of CPU", end="; ")
        if name == "scan":
            print(f"peak {first.megabytes:.0f} MB in all its processes (target {MOST_MEGABYTES})")
            continue
        slower = statistics.median(turn["scan"].elapsed / turn[name].elapsed for turn in turns)
        costlier = statistics.median(turn["scan"].cpu / turn[name].cpu for turn in turns)
        print(f"scan takes {slower:.2f} times as long (target {TARGETS[name]}), {costlier:.2f} times the CPU")
        met &= slower <= TARGETS[name]
    return met


def write_long_session(path: Path, size: int) -> int:
    """Many small calls, each with ids of its own, and a few 15 MB lines. Returns the number of calls."""
    calls = 0
    with path.open("w") as file:
        while calls % 1000 or file.tell() < size:
            call, source = f"toolu_{uuid.uuid4().hex}", f"src/module_{calls // 3 % 5000}.py"
            name, arguments = [
                ("Read", {"file_path": source}),
                ("Bash", {"command": f"rg name_{calls} src | head"}),
                ("Edit", {"file_path": source}),
            ][calls % 3]
            text = "x" * (15_000_000 if calls % 100_000 == 0 else 2000)
            for kind, block in (
                ("assistant", {"type": "tool_use", "id": call, "name": name, "input": arguments}),
                ("user", {"type": "tool_result", "tool_use_id": call, "content": text}),
            ):
                entry = {
                    "type": kind,
                    "uuid": f"{kind}_{call}",
                    "cwd": "/work",
                    "timestamp": "2026-01-01T00:00:00Z",
                }
                print(json.dumps({**entry, "message": {"id": f"msg_{call}", "content": [block]}}), file=file)
            calls += 1
    return calls


def memory(gigabytes: float) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.jsonl")
        calls = write_long_session(path, int(gigabytes * 1e9))
        run = measure(Path(folder), NUKEZ, "scan", "--json")
    counted = json.loads(run.output)["sessions"][0]["total_tool_calls"]
    print(
        f"{gigabytes:g} GB transcript: {counted:,} of {calls:,} calls in {run.cpu:.1f} s,"
        f" peak {run.megabytes:.0f} MB (target {MOST_MEGABYTES})"
    )
    return counted == calls and run.megabytes < MOST_MEGABYTES


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ccusage", type=Path, help="as `npm install ccusage@20.0.24` leaves it")
    parser.add_argument("--release", type=Path, help="the `nukez` of an earlier release")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--gigabytes", type=float, default=1, help="0 skips the large file")
    options = parser.parse_args()
    folder = options.folder.resolve()
    others: dict[str, list[str | Path]] = {"json.loads": [sys.executable, "-c", BARE_LOOP, folder]}
    if options.ccusage:
        others["ccusage"] = [options.ccusage.absolute(), "--offline"]
    if options.release:
        others["release"] = [options.release.absolute(), "scan"]
    fast = speed(folder, others, options.rounds)
    small = not options.gigabytes or memory(options.gigabytes)
    return 0 if fast and small else 1


if __name__ == "__main__":
    sys.exit(main())

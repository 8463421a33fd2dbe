import json
import subprocess
import sys

from support.programs import ROOT, nukez
from support.reference import unpack_transcripts
from support.transcripts import MARCH, Transcript


def benchmark(*arguments):
    command = [sys.executable, ROOT / "benchmarks" / "drift.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_targets_hold_on_real_sessions(tmp_path_factory):
    projects = sorted((unpack_transcripts(tmp_path_factory) / "projects").iterdir())
    rows = "^Ordinary: drifting( or a notice)?$|^Whole.*drifting|^Research|^Lasting|^Fleet at call 50: [wo]"
    rows += "|^(Errors|Cost) triple"
    run = benchmark(*projects, "--json", "--repeats", "1", "--only", rows)
    assert run.returncode == 0, run.stderr
    # One shuffle of each project is too few to hold to a target.
    share = {row: cells["real"][0] / cells["real"][1] for row, cells in json.loads(run.stdout).items()}
    assert share["Ordinary: drifting"] <= 0.02
    assert share["Ordinary: drifting or a notice"] <= 0.07
    assert share["Whole regression: drifting within 3"] >= 0.85
    assert share["Whole regression: drifting within 5"] >= 0.95
    assert share["Research alone: noticed within 5"] >= 0.75
    assert share["Research alone: drifting within 15"] >= 0.90
    assert share["Cost triples: noticed within 8"] >= 0.80
    assert share["Errors triple: noticed within 8"] >= 0.80
    assert share["Fleet at call 50: whole regression"] >= 0.90
    assert share["Fleet at call 50: ordinary"] <= 0.02
    lasting = {row: value for row, value in share.items() if row.startswith("Lasting") and value}
    assert lasting == {"Lasting alert: the whole regression": 1}


def test_it_marks_the_sessions_that_scan_does(tmp_path):
    for day in range(20):
        reads, edits, thinking = (20, 4, 900) if day < 14 else (13, 6, 250)
        log = Transcript(start=MARCH + day * 86400).work(reads, edits)
        for _ in range(6):
            log.assistant({"type": "thinking", "thinking": "x" * thinking})
        log.save(tmp_path / "shop")
    scanned = json.loads(nukez("scan", str(tmp_path / "shop"), "--json").stdout)["sessions"]
    states = [each["drift"]["state"] for each in scanned]
    assert "drifting" in states
    [row] = json.loads(
        benchmark(tmp_path / "shop", "--json", "--only", "^Ordinary: drifting$").stdout
    ).values()
    assert row["real"] == [states.count("drifting"), len(states) - states.count("learning")]


def test_a_folder_without_transcripts_is_named(tmp_path):
    run = benchmark(tmp_path)
    assert run.returncode == 2
    assert f"{tmp_path} is no folder of transcripts" in run.stderr

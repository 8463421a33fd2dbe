"""The light client: what it weighs, and that it works with nothing of the service installed."""

import json
import re
import shlex
import time
import tomllib
from importlib.metadata import distributions

import pytest

from nukez_protocol import sign_read_token
from support.agent import AgentSession, ordinary_past
from support.light import LightClient, downloads
from support.programs import ROOT
from support.reference import unpack_transcripts
from support.vectors import EvmKey
from support.waiting import wait_for

NOT_THERE = {"fastapi", "starlette", "uvicorn", "sqlalchemy", "alembic", "psycopg", "pymerkle", "eth-keys"}


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    client = LightClient(tmp_path_factory.mktemp("light"))
    client.install(ROOT / "client")
    return client


def test_both_distributions_agree_on_versions():
    light, full = (
        tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
        for folder in (ROOT / "client", ROOT)
    )
    assert (light["version"], light["requires-python"]) == (full["version"], full["requires-python"])
    assert set(light["dependencies"]) < set(full["dependencies"])
    assert light["scripts"].items() < full["scripts"].items()


@downloads
def test_it_is_small_and_holds_no_web_framework_database_layer_or_gpl_code(light):
    installed = [each.metadata for each in distributions(path=[str(light.packages)])]
    size = sum(path.stat().st_size for path in light.packages.rglob("*") if path.is_file())
    on_disk = sum(path.stat().st_blocks * 512 for path in light.packages.rglob("*"))
    print(f"{len(installed)} packages, {size / 1e6:.1f} MB of files, {on_disk / 1e6:.1f} MB on disk")
    assert 10 < len(installed) <= 35
    assert size <= 95e6
    assert on_disk <= 95 * 2**20, "as `du -m` counts"
    assert NOT_THERE.isdisjoint(each["Name"].lower().replace("_", "-") for each in installed)
    for each in installed:
        licence = [*each.get_all("Classifier", []), *each.get_all("License-Expression", [])]
        assert "GPL" not in str([*licence, each.get("License", "")[:100]]), each["Name"]
    assert not list(light.packages.glob("nukez_agent*"))


@downloads
def test_every_module_of_the_client_imports(light):
    code = (
        "import importlib, pkgutil\n"
        "for name in 'nukez_session_guard', 'nukez_execution_guard', 'nukez_protocol', 'nukez_charts':\n"
        "    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + '.'):\n"
        "        print(importlib.import_module(module.name).__file__)"
    )
    files = light.run("python", "-c", code).stdout.split()
    assert len(files) > 100
    assert all(file.startswith(str(light.packages)) for file in files)


def use(light, service, hooked):
    """Scan, attest, verify and record a session through the hook that `init` installed."""
    ordinary_past(2)
    assert light.run("nukez", "--version").stdout.startswith("nukez 0.")
    assert "orchard" in light.run("nukez", "scan", "--html", "report.html").stdout
    assert "evaluate" in light.run("execution-guard", "--help").stdout
    assert "passed" in light.run("nukez", "init", "--yes", "--url", service.url).stdout
    size, session = service.size, AgentSession().work(3)
    light.run("nukez", "hook", input=session.event("SessionEnd"))
    wait_for(lambda: service.size > size, "the hook's snapshot", every=0.2)
    hooked.kill_worker()
    receipt = json.loads(light.run("nukez", "attest", "--sample", "--json").stdout)
    assert "Verified." in light.run("nukez", "verify", receipt["receipt_id"], "--wait", 60).stdout


def suggestion(message):
    """What the last `install` of a message would install."""
    return shlex.split(message.rpartition(" install ")[2])


@downloads
def test_from_a_path(light, service, hooked, monkeypatch):
    monkeypatch.setenv("NUKEZ_URL", service.url)
    use(light, service, hooked)
    refusal = light.run("nukez", "demo", status=2)
    assert (refusal.stdout, suggestion(refusal.stderr)) == ("", [ROOT.as_uri()])
    assert "uninstall nukez-client &&" in refusal.stderr


@downloads
def test_from_real_transcripts_to_a_strangers_empty_home(
    light, service, scratch, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(unpack_transcripts(tmp_path_factory)))
    monkeypatch.setenv("NUKEZ_URL", service.url)
    question = ("compare", "model=opus-4-6", "model=sonnet-4-6", "--json")
    claimed = json.loads(
        light.run("nukez", *question, "--yes", "--evidence", scratch / "evidence.json").stdout
    )
    command = shlex.split(claimed.pop("evidence")["command"])
    assert claimed["metrics"] == json.loads(light.run("nukez", *question).stdout)["metrics"]

    for name in ("HOME", "NUKEZ_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.setenv(name, str(scratch / "stranger"))
    monkeypatch.setenv("NUKEZ_URL", "http://127.0.0.1:1")
    monkeypatch.chdir(scratch)
    found = json.loads(light.run(*command, "--json", status=3).stdout)
    assert (found["checks"][0]["status"], found["answer"], claimed["finding"]) == (
        "passed",
        claimed,
        "differs",
    )
    assert not [note for note in found["notes"] if "can't be right" in note]
    assert not (scratch / "stranger").exists()


@downloads
def test_from_a_git_url_and_then_the_secp256k1_extra(light, service, hooked, monkeypatch):
    monkeypatch.setenv("NUKEZ_URL", service.url)
    url = f"git+file://localhost{ROOT}"  # with a host, as a real one has
    light.install("--no-deps", "--force-reinstall", f"{url}#subdirectory=client")
    use(light, service, hooked)
    [full] = suggestion(light.run("nukez", "demo", status=2).stderr)
    assert re.fullmatch(re.escape(f"{url}@") + "[0-9a-f]{40}", full)

    key = EvmKey(bytes(range(32)))
    receipt_id = service.anchored(service.attest(key)["receipt_id"])["receipt_id"]
    report = json.loads(light.run("nukez", "verify", receipt_id, "--json", status=3).stdout)
    [unchecked] = [check for check in report["checks"] if check["status"] != "passed"]
    assert (unchecked["name"], report["signer"], report["notes"]) == ("signature", None, [])
    token = sign_read_token(key, service.url, int(time.time()), int(time.time()) + 600)
    assert "[secp256k1]" in light.run("nukez", "fleet", "add", "ci", token, status=2).stderr
    light.install("--no-compile", *suggestion(unchecked["detail"]))
    light.run("nukez", "verify", receipt_id)

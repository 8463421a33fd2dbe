import os
import shlex
from pathlib import Path

from nukez_chain.networks import SOLANA_DEVNET
from support.evidence import flags_of
from support.guides import Guide
from support.machines import Machine, past
from support.proxy import reply
from support.transcripts import MARCH, Transcript
from support.trials import SOLVE, Project, agent, path_without_agents


def test_proving_a_regression_and_checking_it(
    start_service, embedded_chain, proxy_to, scratch, hooked, monkeypatch
):
    """A local node answers as devnet. Every check is told of it, so that none asks the public one."""
    devnet = proxy_to(embedded_chain.url)
    devnet.faults["getGenesisHash"] = reply(result=SOLANA_DEVNET.removeprefix("solana:"))
    rpc = f"--rpc {shlex.quote(devnet.url)}"
    folder = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/-work-shop")
    for number in range(22):
        start = MARCH + number * 21600
        Transcript(start=start, model="claude-opus-4-5").work(20 + number % 5, 4).save(folder)
        Transcript(start=start + 6 * 86400, model="claude-opus-4-6").work(6 + number % 3, 8).save(folder)
    monkeypatch.delenv("NUKEZ_URL")
    monkeypatch.setenv("PATH", path_without_agents(scratch))
    Project(scratch / "work").add_tasks(1)
    old, new = agent(scratch / "old", SOLVE), agent(scratch / "new", "true")
    stand_ins = {
        "verify evidence.json": f"verify evidence.json {rpc}",
        "model=claude-opus-4-6 model=claude-sonnet-4-6": f"{old} {new} --repeats 1",
        "repeat evidence.json": f"repeat evidence.json {old} {new}",
    }
    claim = "No clear difference: B solved 0 of 1 runs and A 1"
    with Guide("prove-a-regression", stand_ins) as guide:
        assert guide.take("NUKEZ_SOLANA") == "NUKEZ_SOLANA_RPC_URL=devnet nukez-agent serve"
        service = start_service()  # as after the README, which left it on its private chain
        service.anchored(Machine(scratch / "nukez", service.url).attest(past(count=1))[0])
        service.stop()
        service.env |= {"NUKEZ_SOLANA_RPC_URL": devnet.url, "NUKEZ_ANCHOR_INTERVAL": 0.3}
        service.start()
        guide.stand_ins["http://127.0.0.1:8000"] = service.url
        guide.run("nukez init", answer="y")
        assert "on Solana devnet  (new)" in guide.run("nukez trust").stdout
        assert claim in guide.run("nukez trial run", answer="y").stdout
        lines = guide.run("nukez trial show", answer="y").stdout.splitlines()
        assert claim in guide.run("nukez verify").stdout
        assert claim in Path("answer.html").read_text()
        assert "is not clearly worse than it was" in guide.run("nukez trial repeat", answer="y").stdout
        assert "(22 sessions) differs from" in guide.run("nukez compare", answer="y").stdout

    # The reader has an empty home, none of the sender's folders, and no way to the sender's service.
    service.stop()
    (elsewhere := scratch / "elsewhere").mkdir()
    Path("evidence.json").rename(elsewhere / "evidence.json")
    monkeypatch.chdir(elsewhere)
    monkeypatch.setenv("HOME", str(elsewhere))
    command = next(line for line in lines if line.startswith("  nukez verify"))
    passed_on = Machine(elsewhere / "home").nukez(*shlex.split(f"{command} {rpc}")[1:])
    assert (passed_on.status, claim in passed_on.out) == (0, True), passed_on
    assert "Solana devnet" in passed_on.out.splitlines()[0]

    sender, log, payer = flags_of(command)[1::2]
    stranger = {"NUKEZ_HOME": scratch / "stranger", "NUKEZ_URL": "http://127.0.0.1:1"}
    keys = {"SENDER": sender, " LOG ": f" {log} ", "PAYER": f"{payer} {rpc}"}
    with Guide("check-evidence", keys) as guide:
        assert claim in guide.run("nukez verify", env=stranger).stdout

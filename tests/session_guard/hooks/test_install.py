import codecs
import json
import os
import stat
import subprocess
import time
from pathlib import Path

import pytest

from nukez_session_guard.agents.claude_code.hooks import HOOKS, ClaudeSettings
from nukez_session_guard.agents.hooks.command import HookCommand, parse_command
from nukez_session_guard.agents.hooks.protocol import Scope
from nukez_session_guard.hooks import install as installer
from nukez_session_guard.hooks.install import uninstall
from nukez_session_guard.hooks.mailbox import Mailbox
from nukez_session_guard.status.hooks import hook_health
from support.agent import AgentSession
from support.programs import nukez, script

EVENTS = {*ClaudeSettings.needed_events, *ClaudeSettings.tool_events}
THEIRS = {
    "model": "opus",
    "env": {"GREETING": "grüß dich \u2028 \ud83d"},
    "hooks": {
        "PostToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "prettier --write ."}]}],
        "Stop": [{"hooks": [{"type": "command", "command": "nukez hook && say done"}, {"type": "prompt"}]}],
        "PreCompact": "not a list, and not ours to judge",
    },
}


@pytest.fixture
def home(scratch):
    return scratch / "nukez"


def settings_path(scope):
    return HOOKS.files(scope)[0]


def install(home, scope, **options):
    [edit] = installer.install(home, scope, ["claude-code"], **options)
    return edit


def save(data, scope=Scope.USER):
    settings_path(scope).parent.mkdir(exist_ok=True)
    settings_path(scope).write_bytes(data if isinstance(data, bytes) else json.dumps(data, indent=2).encode())
    return settings_path(scope)


def our_command(path):
    return json.loads(path.read_text())["hooks"]["SessionEnd"][-1]["hooks"][0]["command"]


def faults(home, later=0):
    return "\n".join(hook_health(home, time.time() + later).faults)


def test_install_merges_backs_up_is_idempotent_and_is_undone_exactly():
    path = save(THEIRS)
    before = path.read_bytes()

    first = json.loads(nukez("hooks", "install", "--json").stdout)
    installed = path.read_bytes()
    settings = json.loads(installed)
    assert Path(first["backup"]).read_bytes() == before
    assert {**settings, "hooks": THEIRS["hooks"]} == THEIRS
    for event in EVENTS:
        *theirs, ours = settings["hooks"][event]
        assert theirs == THEIRS["hooks"].get(event, [])
        assert parse_command(ours["hooks"][0]["command"]).program == (script("nukez"),)

    assert "already" in nukez("hooks", "install").stdout
    assert (path.read_bytes(), Path(first["backup"]).read_bytes()) == (installed, before)

    assert nukez("hooks", "uninstall").returncode == 0
    assert json.loads(path.read_text()) == THEIRS


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("\n\n" + text.replace("\n", "\n\n") + "\n\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
    ids=["bom", "crlf", "blank lines", "utf-16"],
)
def test_settings_as_people_save_them_give_the_same_result(home, respell):
    save(THEIRS)
    clean = json.loads(install(home, Scope.USER).place.path.read_text())
    save(respell(json.dumps(THEIRS, indent=2)))
    assert json.loads(install(home, Scope.USER).place.path.read_text()) == clean


def test_a_link_keeps_its_target_mode_indent_and_line_ends(home, scratch):
    target = scratch / "dotfiles.json"
    target.write_bytes(b'{\r\n\t"model": "opus"\r\n}\r\n')
    target.chmod(0o600)
    settings_path(Scope.USER).parent.mkdir()
    settings_path(Scope.USER).symlink_to(target)
    install(home, Scope.USER)
    assert settings_path(Scope.USER).is_symlink()
    assert target.read_bytes().startswith(b'{\r\n\t"model": "opus",\r\n\t"hooks"')
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize("data", [b"", b"\r\n", b'{"hooks": null}', b'{"hooks": {"Stop": []}}'])
def test_settings_with_nothing_in_them_are_filled(home, data):
    save(data)
    assert sorted(json.loads(install(home, Scope.USER).place.path.read_text())["hooks"]) == sorted(EVENTS)


@pytest.mark.parametrize(
    "data", [b'{"a": 1,}', b"// c\n{}", b"[]", b'{"hooks": 1}', b'{"hooks": {"Stop": 1}}']
)
def test_settings_that_cannot_be_merged_are_named_and_left_alone(home, data):
    path = save(data)
    assert str(path) in install(home, Scope.USER).error
    assert path.read_bytes() == data


def test_options_stay_until_they_are_changed(home):
    install(home, Scope.USER, stop_guard=True)
    assert not install(home, Scope.USER).changed
    assert "--stop-guard --nudge" in our_command(install(home, Scope.USER, nudge=True).place.path)
    assert "--stop-guard" not in our_command(install(home, Scope.USER, stop_guard=False).place.path)


def test_hooks_of_an_installation_that_moved_are_replaced_in_place(home):
    old = {"type": "command", "command": "'/gone/my env/bin/nukez' hook", "timeout": 99}
    other = {"type": "command", "command": "true"}
    path = save({"hooks": {"Stop": [{"hooks": [old, other]}, {"hooks": [old]}]}})
    assert "/gone/my env/bin/nukez, which is missing" in faults(home)
    install(home, Scope.USER)
    assert json.loads(path.read_text())["hooks"]["Stop"] == [
        {"hooks": [{**old, "command": our_command(path)}, other]}
    ]
    assert not faults(home)


def test_the_command_works_from_awkward_paths_without_the_shells_variables(scratch, hooked):
    program = scratch / "Ann's $tools (new)" / "nukez"
    program.parent.mkdir()
    program.write_bytes(Path(script("nukez")).read_bytes())
    program.chmod(0o755)
    hooked.home = scratch / "my `data`"
    env = {**os.environ, "NUKEZ_HOME": str(hooked.home)}
    subprocess.run([program, "hooks", "install"], env=env, check=True, capture_output=True)
    assert parse_command(our_command(settings_path(Scope.USER))).program == (str(program),)

    del env["NUKEZ_HOME"]
    event = AgentSession().event("SessionEnd").encode()
    subprocess.run(our_command(settings_path(Scope.USER)), shell=True, env=env, input=event, check=True)
    assert hook_health(hooked.home, time.time()).last_fired


def test_shared_settings_get_a_command_that_is_harmless_without_us(home, scratch, hooked):
    save(THEIRS, Scope.PROJECT)
    edit = install(home, Scope.PROJECT, stop_guard=True)
    command, event = our_command(edit.place.path), AgentSession().event("SessionEnd").encode()
    assert "/" not in command.replace("/dev/null", "")
    assert os.listdir(".claude") == ["settings.json"]
    assert json.loads(edit.backup.read_text()) == THEIRS

    def run(path):
        env = {**os.environ, "PATH": str(path)}
        result = subprocess.run(command, shell=True, env=env, input=event, capture_output=True)
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
        return hook_health(home, time.time()).last_fired

    assert not run(scratch)
    assert run(Path(script("nukez")).parent)


@pytest.mark.parametrize(
    "program", [("nukez",), ("C:/A b/nukez.exe",), ("/p", "-P", "-m", "nukez_session_guard")]
)
def test_each_form_of_the_command_is_known_again(program):
    command = HookCommand(program, stop_guard=True, home="/a b/it's")
    assert parse_command(str(command)) == command


@pytest.mark.parametrize(
    "text", ["not-nukez hook", "echo nukez hook", "nukez hook; x", "nukez flush", "'", None]
)
def test_other_commands_are_not_ours(text):
    assert parse_command(text) is None


def test_health_names_hooks_that_were_erased_or_disabled_but_not_ones_uninstalled(home):
    assert not faults(home)
    install(home, Scope.USER)
    save({"disableAllHooks": True}, Scope.LOCAL)
    assert f"disableAllHooks is set in {settings_path(Scope.LOCAL)}" in faults(home)
    save(THEIRS)
    assert "the hooks are gone" in faults(home)
    Mailbox(home).report("session.x", "trouble")
    uninstall(home, Scope.USER)
    assert not faults(home)


@pytest.mark.parametrize(("scope", "noticed"), [(Scope.USER, True), (Scope.LOCAL, False)])
def test_health_notices_work_that_no_hook_heard_of(home, scope, noticed):
    install(home, scope)
    elsewhere = AgentSession().work(1).path
    assert not faults(home, later=7200)
    os.utime(elsewhere, (time.time() + 7200,) * 2)
    assert ("no hook has fired" in faults(home, later=7200)) == noticed


def test_health_shows_why_a_worker_died(home):
    mailbox = Mailbox(home)
    mailbox.write("queue", "session.Stop", transcript="/x")
    assert not faults(home)
    assert "no worker has taken" in hook_health(home, time.time() + 600).faults[0]
    Path(mailbox.path("worker.log")).write_text("Traceback\nImportError: no msgspec\n")
    assert "the worker crashed (ImportError: no msgspec)" in faults(home)

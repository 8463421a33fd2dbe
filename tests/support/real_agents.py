"""The pinned coding agents, each set up in a sandbox to talk to the scripted model."""

import json
import time
from pathlib import Path

from nukez_session_guard.locker.schema import open_database
from nukez_session_guard.locker.streams import Streams

from . import machines
from .programs import ROOT, missing
from .sandbox import MODEL_URL, SERVICE_URL, Terminal

_PACKAGES = ROOT / "tests/real_agents/programs/node_modules"
_KEY = "not-a-real-key"
_BEFORE, _AFTER = "return 1", "return 2"


def _installed(pattern):
    found = sorted(_PACKAGES.glob(pattern))
    return found[0] if found else missing("the coding agents: `npm ci --prefix tests/real_agents/programs`")


def _save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def _call(tool, **arguments):
    return {"tool": tool, "input": arguments}


class RealAgent:
    """A subclass gives its agent's command line, and its way to read, search, edit, create and run."""

    tools = ()  # the options that let it call tools without asking

    def __init__(self, sandbox):
        self.sandbox, self.program = sandbox, _installed(self.pattern)
        # Agents that find no ripgrep download one. Codex brings its own, which serves them all.
        sandbox.env["PATH"] += f":{_installed('@openai/codex-linux-*/vendor/*/codex-path')}"
        sandbox.env |= self.configure(sandbox.home)
        sandbox.run("git", "init", "--quiet")

    def path(self, name):
        return str(self.sandbox.work / name)

    def ask(self, prompt, *options, check=True):
        """One run with no terminal."""
        return self.sandbox.run(*self.headless(prompt), *options, check=check)

    def on_terminal(self, *options):
        return Terminal(self.sandbox, self.program, *options)

    def at_prompt(self):
        """A terminal on which it waits for a prompt, and will call tools without asking."""
        terminal = self.on_terminal(*self.tools)
        terminal.wait_for(self.greeting)
        return terminal

    def trust_hooks(self):
        """Do what the agent asks of its user before it runs new hooks."""


class ClaudeCode(RealAgent):
    name, pattern = "claude-code", "@anthropic-ai/claude-code-linux-*/claude"
    tools = ("--allowedTools", "Read,Grep,Edit,Write,Bash", "--permission-mode", "default")
    greeting = "for shortcuts"

    def configure(self, home):
        trusted = {str(self.sandbox.work): {"hasTrustDialogAccepted": True}}
        _save(home / ".claude/.claude.json", {"hasCompletedOnboarding": True, "projects": trusted})
        return {
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "ANTHROPIC_AUTH_TOKEN": _KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def headless(self, prompt):
        return [self.program, "--print", prompt, *self.tools]

    def read(self, name):
        return _call("Read", file_path=self.path(name))

    def search(self, text):
        return _call("Grep", pattern=text)

    def edit(self, name):
        return _call("Edit", file_path=self.path(name), old_string=_BEFORE, new_string=_AFTER)

    def create(self, name, text):
        return _call("Write", file_path=self.path(name), content=text)

    def shell(self, command):
        return _call("Bash", command=command)


class Codex(RealAgent):
    """Its models call each tool from a line of JavaScript, and read and search with the shell."""

    name, pattern = "codex", "@openai/codex-linux-*/vendor/*/bin/codex"
    greeting = "Ask Codex"

    def configure(self, home):
        lines = [
            'model_provider = "scripted"',
            'sandbox_mode = "danger-full-access"',  # its own sandbox can't be built inside ours everywhere
            'approval_policy = "never"',
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            f'model_providers.scripted = {{name = "Scripted", base_url = "{MODEL_URL}/v1", env_key = "KEY"}}',
            f'projects."{self.sandbox.work}".trust_level = "trusted"',
        ]
        _save(home / ".codex/config.toml", "\n".join(lines) + "\n")
        return {"CODEX_HOME": str(home / ".codex"), "KEY": _KEY}

    def headless(self, prompt):
        return [self.program, "exec", prompt]

    def on_terminal(self, *options):
        return super().on_terminal("--no-daemon", *options)

    def trust_hooks(self):
        assert not self._is_trusted()
        terminal = self.on_terminal()
        terminal.wait_for("2. Trust all")
        terminal.press("2")
        terminal.wait_for("\u203a 2. Trust all")
        terminal.press("Enter")
        terminal.wait_for(self.greeting)
        terminal.close()
        assert self._is_trusted()

    def _is_trusted(self):
        installed = json.loads(self.sandbox.nukez("hooks", "status", "--json").stdout)["installed"]
        return next(each["trusted"] for each in installed if each["agent"] == self.name)

    def read(self, name):
        return self.shell(f"cat {name}")

    def search(self, text):
        return self.shell(f"grep -rn {text} .")

    def edit(self, name):
        return self._patch(f"Update File: {name}", "@@", f"-    {_BEFORE}", f"+    {_AFTER}")

    def create(self, name, text):
        return self._patch(f"Add File: {name}", *(f"+{line}" for line in text.splitlines()))

    def shell(self, command):
        return self._from_javascript("exec_command", {"cmd": command})

    def _patch(self, heading, *lines):
        patch = ["*** Begin Patch", f"*** {heading}", *lines, "*** End Patch", ""]
        return self._from_javascript("apply_patch", "\n".join(patch))

    def _from_javascript(self, tool, argument):
        return {"tool": "exec", "input": f"text(await tools.{tool}({json.dumps(argument)}));"}


class GeminiCli(RealAgent):
    name, pattern = "gemini-cli", ".bin/gemini"
    tools, greeting = ("--approval-mode", "yolo"), "Type your message"

    def configure(self, home):
        settings = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        _save(home / ".gemini/settings.json", f"// Its settings may have comments.\n{json.dumps(settings)}")
        return {
            "GEMINI_CLI_HOME": str(home),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
            "GEMINI_API_KEY": _KEY,
        }

    def headless(self, prompt):
        return [self.program, *self.tools, "--prompt", prompt]

    def read(self, name):
        return _call("read_file", file_path=self.path(name))

    def search(self, text):
        return _call("grep_search", pattern=text)

    def edit(self, name):
        change = {"old_string": _BEFORE, "new_string": _AFTER, "instruction": "Change the number."}
        return _call("replace", file_path=self.path(name), **change)

    def create(self, name, text):
        return _call("write_file", file_path=self.path(name), content=text)

    def shell(self, command):
        return _call("run_shell_command", command=command)


class OpenCode(RealAgent):
    name, pattern = "opencode", "opencode-linux-*/bin/opencode"
    greeting = "Ask anything"

    def configure(self, home):
        provider = {"anthropic": {"options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": _KEY}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider, "share": "disabled"}
        _save(home / ".config/opencode/opencode.json", settings)
        return {
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",  # any plugin makes it install packages, and wait for that to fail
        }

    def headless(self, prompt):
        return [self.program, "run", prompt]

    def read(self, name):
        return _call("read", filePath=self.path(name))

    def search(self, text):
        return _call("grep", pattern=text)

    def edit(self, name):
        return _call("edit", filePath=self.path(name), oldString=_BEFORE, newString=_AFTER)

    def create(self, name, text):
        return _call("write", filePath=self.path(name), content=text)

    def shell(self, command):
        return _call("bash", command=command)


def write_module(folder: Path, name):
    """A file that an agent's `edit` can change once."""
    (folder / name).write_text(f"def number():\n    {_BEFORE}\n")


def make_drifting(agent):
    """Give the agent a past in the sandbox's project that ends in an alert."""
    fields = {"project_id": agent.sandbox.work.name, "agent": {"name": agent.name}}
    hasty = machines.daily(machines.HASTY, 6, time.time() - machines.DAY, **fields)
    _machine(agent.sandbox).sign(machines.past(**fields) + hasty)


def when_judged(sandbox, text):
    """A final answer that waits, as a real model's would, until the worker has seen the session begin."""
    verdicts = sandbox.home / "nukez/hooks/verdicts"
    return {"text": text, "until": [str(verdicts), len(list(verdicts.glob("[!.]*"))) + 1]}


def signed_snapshots(sandbox):
    """The snapshots that the hooks have signed, whether or not anyone has agreed to send them."""
    database = open_database(_machine(sandbox).home)
    signed = database.decoded(json.loads, "SELECT signed_text FROM snapshots ORDER BY id")
    return [each for each in signed if each["timestamp"] > time.time() - machines.DAY / 2]


def final_receipts(sandbox):
    """The ids of the sessions' last snapshots that the service has taken."""
    machine = _machine(sandbox)
    delivered = Streams(machine.settings).furthest(machine.key.identity, attested=True)
    return [each.oev.receipt_id for each in delivered if each.snapshot["final"]]


def _machine(sandbox):
    return machines.Machine(sandbox.home / "nukez", SERVICE_URL)

"""OpenCode as a `Launcher`."""

import os
from pathlib import Path

from nukez_analysis.json_values import member

from ..gemini_cli.comments import parse_loosely
from ..launching.protocol import RETRYING, Ending, Launch, Request, links, refusal
from ..launching.settings import base_urls, read_settings
from .folders import config_folder, data_folder, database_file

# Its models are named PROVIDER/MODEL.
_PROVIDERS = {
    "anthropic": ["api.anthropic.com"],
    "github-copilot": ["api.githubcopilot.com"],
    "google": ["generativelanguage.googleapis.com"],
    "openai": ["api.openai.com", "auth.openai.com", "chatgpt.com"],
    "opencode": ["opencode.ai"],
    "openrouter": ["openrouter.ai"],
}
_AGENTS_OWN_ERRORS = ("ContextOverflowError", "MessageOutputLengthError")


class OpenCodeLauncher:
    program = "opencode"
    takes_effort = True

    def folders(self) -> list[Path]:
        return [Path(data_folder()), _state_folder(), *(Path(database_file() + end) for end in ("", "-wal"))]

    def hosts(self, model: str | None) -> list[str]:
        files = Path(config_folder()).glob("opencode.json*")
        own = base_urls(*(read_settings(file, parse_loosely) for file in files), variables="ANTHROPIC_")
        known = _PROVIDERS.get((model or "").partition("/")[0])
        return ["models.dev", *(known or [host for each in _PROVIDERS.values() for host in each]), *own]

    def launch(self, request: Request) -> Launch:
        config, data, state = (request.home / name for name in ("config", "data", "state"))
        own_config, own_data = Path(config_folder()), Path(data_folder())
        database = data / "opencode" / "opencode.db"
        options = {"model": request.model, "variant": request.effort}
        # Other programs, such as version managers, keep their files beside its folders.
        linked = links(config, own_config.parent, ["*"]) | links(data, own_data.parent, ["*"])
        linked |= links(config / "opencode", own_config, ["[!.]*"])  # it writes a .gitignore there
        linked |= links(state / "opencode", _state_folder(), ["model.json"])
        return Launch(
            ["run", "--auto", "--format=json", *(f"--{name}={it}" for name, it in options.items() if it)],
            {
                "XDG_CONFIG_HOME": str(config),
                "XDG_DATA_HOME": str(data),
                "XDG_STATE_HOME": str(state),
                "OPENCODE_DB": str(database),
                "OPENCODE_DISABLE_AUTOUPDATE": "1",
                "npm_config_offline": "true",  # with a plugin, it would wait a minute for an install to fail
            },
            database,
            {link: own for link, own in linked.items() if own not in (own_config, own_data)},
            links(data / "opencode", own_data, ["auth.json"]),
        )

    def outage(self, ending: Ending) -> str | None:
        last = ending.last("error", "step_start", "step_finish")
        if last.get("type") == "error" and member(last, "error", "name") not in _AGENTS_OWN_ERRORS:
            return refusal(member(last, "error", "data", "statusCode"))
        # It prints no event when it retries, so a long silence between two replies stands for that.
        if ending.status is None and ending.was_silent and last.get("type") != "step_start":
            return RETRYING
        return None if last else refusal(None)


def _state_folder() -> Path:
    return Path(os.path.expanduser(os.environ.get("XDG_STATE_HOME") or "~/.local/state"), "opencode")

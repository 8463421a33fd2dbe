"""The options that say what to look at, which `evaluate`, `doctor` and `run` share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer

import nukez_execution_guard as guard
from nukez_session_guard.cli.options import TeamNameOption
from nukez_session_guard.errors import InputError

from ..engine import DEFAULT_TIMEOUT
from ..layers import BaseLayer


class Profile(StrEnum):
    STACKS = "stacks"
    NUKEZ = "nukez"
    AGENT = "agent"


# Each profile's flags, and the argument of its function that each one sets.
_FLAGS = {
    Profile.STACKS: {
        "--address": "address",
        "--sponsor-address": "sponsor_addresses",
        "--skip-nonces": "skip_nonces",
        "--network": "network",
        "--bitcoin-url": "bitcoin_url",
        "--hiro-url": "hiro_url",
        "--relay-url": "relay_url",
    },
    Profile.NUKEZ: {"--url": "url", "--rpc": "rpc", "--max-lag": "max_lag"},
}


def _option(argument: str, metavar: str, help: str) -> Any:
    ((profile, flag),) = (
        (profile, flag) for profile in _FLAGS for flag, name in _FLAGS[profile].items() if name == argument
    )
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel=f"Profile {profile}")


@dataclass(frozen=True)
class Target:
    profile: Annotated[
        Profile | None, typer.Option(case_sensitive=False, help="What to check. Default: stacks.")
    ] = None
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="Cap the verdict by this project's drift.")
    ] = None
    require_history: Annotated[
        bool | None,
        typer.Option(
            "--require-history/--allow-unknown", help="Refuse a project that has no session. Default: refuse."
        ),
    ] = None
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Give CAUTION if sessions may be going unrecorded.")
    ] = False
    team: Annotated[
        bool, typer.Option("--team", help="Fetch and judge the team's sessions too, not only your own.")
    ] = False
    team_name: TeamNameOption = None
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for all sources.")] = (
        DEFAULT_TIMEOUT
    )
    address: Annotated[str | None, _option("address", "ADDRESS", "The agent's Stacks address.")] = None
    sponsor_addresses: Annotated[
        list[str] | None,
        _option("sponsor_addresses", "ADDRESS", "A relay's wallet; repeatable. Default: SPONSOR_ADDRESS."),
    ] = None
    skip_nonces: Annotated[
        bool | None, _option("skip_nonces", "", "Take the relay's word for its health, with no sponsor.")
    ] = None
    network: Annotated[str | None, _option("network", "NAME", "mainnet (the default) or testnet.")] = None
    bitcoin_url: Annotated[str | None, _option("bitcoin_url", "URL", "A mempool.space server.")] = None
    hiro_url: Annotated[str | None, _option("hiro_url", "URL", "A Hiro API server.")] = None
    relay_url: Annotated[str | None, _option("relay_url", "URL", "The sponsor relay.")] = None
    url: Annotated[str | None, _option("url", "URL", "The service. Default: NUKEZ_URL.")] = None
    rpc: Annotated[str | None, _option("rpc", "URL", "A node of its chain. Default: a public one.")] = None
    max_lag: Annotated[
        float | None, _option("max_lag", "SECONDS", "The longest wait for an anchor. Default: 300.")
    ] = None

    def layers(self) -> list[BaseLayer]:
        profile = self.profile or Profile.STACKS
        given = self._profile_arguments(profile)
        if given.pop("skip_nonces", False) and given.setdefault("sponsor_addresses", []):
            raise InputError("--skip-nonces and --sponsor-address contradict each other: give one")
        behavior = []
        if profile is Profile.AGENT or self.project is not None:
            behavior = guard.agent_layers(
                self.project,
                require_history=self.require_history is not False,
                allow_stale=self.allow_stale,
                team=self.team_name or self.team,
            )
        elif self.require_history is not None or self.allow_stale or self.team or self.team_name:
            raise InputError("one of these options is about a project: add --project NAME or --profile agent")
        if profile is Profile.AGENT:
            return behavior
        build = guard.stacks_layers if profile is Profile.STACKS else guard.nukez_layers
        return build(**given) + behavior

    def _profile_arguments(self, chosen: Profile) -> dict[str, Any]:
        """A flag that went unheeded would leave its user sure of a check that was never made."""
        given = {}
        for profile, flags in _FLAGS.items():
            for flag, name in flags.items():
                if (value := getattr(self, name)) is None:
                    continue
                if profile is not chosen:
                    raise InputError(f"{flag} is no option of profile {chosen}: use --profile {profile}")
                if value == "":
                    raise InputError(f"{flag} is empty: give it a value, or leave it out")
                given[name] = value
        return given


def with_target(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of `Target` as options, in place of the command's first parameter."""
    shared = inspect.signature(Target).parameters
    own = list(inspect.signature(command).parameters.values())[1:]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]

    @functools.wraps(command)
    def parsed(**options: Any) -> None:
        command(Target(**{name: options.pop(name) for name in shared}), **options)

    parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parsed.__annotations__ = {each.name: each.annotation for each in parameters}
    return parsed

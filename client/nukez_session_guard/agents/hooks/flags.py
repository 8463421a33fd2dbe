"""The options of `nukez hook`. They stand in people's settings, so they can't change."""

STOP_GUARD = "--stop-guard"
NUDGE = "--nudge"
AGENT = "--agent="
DEFAULT_HOME = "--default-home="


def value_of(flag: str, arguments: list[str]) -> str | None:
    return next((each.removeprefix(flag) for each in arguments if each.startswith(flag)), None)

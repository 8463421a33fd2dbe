"""Record how a coding agent behaves, sign it, have it attested, and notice when it drifts."""

# Names load on first use, and nothing is imported here: `nukez hook` passes through this file on
# every tool call, and even `typing` would cost it more than all of its own work.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nukez_analysis.snapshot import BehavioralSnapshot

    from .drift.report import DriftAlert, DriftReport
    from .drift.thresholds import DriftThresholds
    from .errors import NukezError
    from .fleet.monitor import FleetMonitor
    from .locker.verifying import verify
    from .recording.adapter import ClaudeCodeAdapter
    from .recording.guard import SessionGuard
    from .signing.handler import SigningHandler
    from .signing.keys import Keypair

_MODULES = {
    "verify": ".locker.verifying",
    "FleetMonitor": ".fleet.monitor",
    "DriftAlert": ".drift.report",
    "DriftReport": ".drift.report",
    "DriftThresholds": ".drift.thresholds",
    "ClaudeCodeAdapter": ".recording.adapter",
    "BehavioralSnapshot": "nukez_analysis.snapshot",
    "SessionGuard": ".recording.guard",
    "SigningHandler": ".signing.handler",
    "Keypair": ".signing.keys",
    "NukezError": ".errors",
}

__all__ = [
    "BehavioralSnapshot",
    "ClaudeCodeAdapter",
    "DriftAlert",
    "DriftReport",
    "DriftThresholds",
    "FleetMonitor",
    "Keypair",
    "NukezError",
    "SessionGuard",
    "SigningHandler",
    "verify",
]


def __dir__() -> list[str]:
    return [*__all__]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_MODULES[name], __name__), name)

"""The statistics of drift: pure functions of session counts, with no I/O."""

from nukez_analysis.causes import AgentChange

from .detector import MIN_PINNED_SESSIONS, DriftDetector
from .pooling import FLEET_WINDOW_SECONDS, FleetHealth, FleetMember, assess_fleet
from .report import Band, DriftAlert, DriftReport, DriftState, Explanation, Movement
from .sessions import Period, SessionCounts
from .thresholds import DriftThresholds

__all__ = [
    "FLEET_WINDOW_SECONDS",
    "MIN_PINNED_SESSIONS",
    "AgentChange",
    "Band",
    "DriftAlert",
    "DriftDetector",
    "DriftReport",
    "DriftState",
    "DriftThresholds",
    "Explanation",
    "FleetHealth",
    "FleetMember",
    "Movement",
    "Period",
    "SessionCounts",
    "assess_fleet",
]

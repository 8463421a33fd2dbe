"""When a live session is judged and signed. Every way of following a session leaves that to this class."""

from dataclasses import replace
from enum import Enum, auto

from nukez_analysis.snapshot import BehavioralSnapshot

from ..drift.report import DriftReport
from ..errors import NukezError
from .recorder import Recorder
from .uplink import Uplink

CHECKPOINT_INTERVAL = 50
QUIET_SECONDS = 60.0


class Stage(Enum):
    WORKING = auto()
    TURN_OVER = auto()
    ENDED = auto()


class Follower:
    """One session. Its baseline is fetched once. It is judged whenever it has grown, and signed:

    - every `interval` tool calls;
    - when an alert begins, so that the fleet hears of it at once;
    - at the end of a turn;
    - when it has been quiet for a while, since its end may never be announced;
    - at its end, as final.

    With no uplink it uses no network, and without `signs` it is only judged. Times come from one steady
    clock, the caller's. It is not thread-safe.
    """

    def __init__(
        self,
        recorder: Recorder,
        uplink: Uplink | None,
        interval: int = CHECKPOINT_INTERVAL,
        *,
        signs: bool = True,
        fetch_baseline: bool = True,
    ) -> None:
        self.recorder, self.uplink, self.signs = recorder, uplink, signs
        self.snapshot: BehavioralSnapshot | None = None
        self.report: DriftReport | None = None
        self.trouble: str | None = None  # why there is no report
        self.receipt_id: str | None = None
        self._interval, self._fetch_baseline = interval, fetch_baseline
        self._seen_at = 0.0
        self._signed: BehavioralSnapshot | None = None
        self._unsigned = self._unjudged = self._signed_as_final = False
        self._intervals_signed = 0
        self._episodes_signed: frozenset[str] = frozenset()

    def see(self, snapshot: BehavioralSnapshot, now: float, *, worth_signing: bool = True) -> None:
        """Take the session as it stands now. `advance` acts on it."""
        if self.uplink and self._fetch_baseline:
            self._fetch_baseline = False
            self.uplink.fetch(snapshot.project_id)
        if snapshot != self.snapshot:
            self.snapshot, self._seen_at = snapshot, now
        self._unsigned, self._unjudged = self.signs and worth_signing and snapshot != self._signed, True

    def advance(self, now: float, stage: Stage = Stage.WORKING) -> None:
        """Do what is due. Call it after `see`, and every second or so in between."""
        if self.snapshot is None:
            return
        ended = stage is Stage.ENDED
        paused = stage is not Stage.WORKING or now - self._seen_at >= QUIET_SECONDS
        newly_ended = ended and self.receipt_id is not None and not self._signed_as_final
        if newly_ended or (self._unsigned and (paused or self._at_interval())):
            self.sign(final=ended, idle=paused and not ended, now=now)
        elif self._unjudged:
            self.judge(reload=self.report is None, now=now)
            if self._unsigned and self._episodes() - self._episodes_signed:
                self.sign(now=now)
        if self.uplink:
            self.uplink.retry()

    def judge(self, *, reload: bool = False, now: float | None = None) -> DriftReport | None:
        """The verdict now. A baseline that can't be read costs the verdict, but not the snapshot."""
        assert self.snapshot
        self._unjudged = False
        try:
            self.report, self.trouble = self.recorder.assess(self.snapshot, reload=reload, now=now), None
        except NukezError as error:
            self.report, self.trouble = None, f"drift can't be judged: {error}"
        return self.report

    def sign(self, *, final: bool = False, idle: bool = False, now: float | None = None) -> str:
        """Sign the session as it stands, have it sent, and return the receipt id."""
        assert self.snapshot
        report = self.judge(reload=True, now=now)  # other sessions of the project have moved on too
        # Noted first, so that a key that fails is tried at the next milestone, and not at every call.
        self._intervals_signed = self.snapshot.total_tool_calls // self._interval
        self._episodes_signed |= self._episodes()
        marked = replace(self.snapshot, final=final, idle=idle or None)
        self.receipt_id = self.recorder.checkpoint(marked, report).receipt_id
        self._signed, self._unsigned, self._signed_as_final = self.snapshot, False, final
        if self.uplink:
            self.uplink.send()
        return self.receipt_id

    def _at_interval(self) -> bool:
        assert self.snapshot
        return self.snapshot.total_tool_calls // self._interval != self._intervals_signed

    def _episodes(self) -> frozenset[str]:
        return self.report.episodes if self.report else frozenset()

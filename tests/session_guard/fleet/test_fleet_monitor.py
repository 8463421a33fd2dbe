"""FleetMonitor on real guards. The service is down, so the baseline is what the guards saved."""

import asyncio
import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from nukez_session_guard import DriftThresholds, FleetMonitor, Keypair, NukezError, SessionGuard

STARTS = itertools.count(1_767_225_600)


def work(guard, reads=0, edits=0):
    for _ in range(reads):
        guard.record_read("a.py")
    for _ in range(edits):
        guard.record_edit("a.py")


class Team:
    """A project with a history at four reads an edit, and a monitor on which alerts are collected."""

    def __init__(self, past, thresholds):
        self.key, self.thresholds = Keypair.generate(), thresholds
        self.now, self.alerts = 0, []
        self.fleet = FleetMonitor(0.5, lambda *alert: self.alerts.append(alert), clock=lambda: self.now)
        for _ in range(past):
            with self.guard() as guard:
                work(guard, reads=24, edits=6)

    def guard(self):
        start = next(STARTS)
        options = {"checkpoint_interval": 10_000, "clock": lambda: start}
        return SessionGuard(self.key, project_id="orchard", drift_thresholds=self.thresholds, **options)

    def start(self, count):
        guards = [self.guard() for _ in range(count)]
        for guard in guards:
            self.fleet.register(guard)
            work(guard, reads=4, edits=1)
        return guards


@pytest.fixture
def team():
    return Team(1, DriftThresholds())


def test_it_alerts_unasked_once_for_each_episode(team):
    first, second, *_ = team.start(4)
    work(first, edits=3)
    assert team.alerts == []
    work(second, edits=3)
    message = (
        "CORRELATED DRIFT: 2/4 sessions (50%) showing behavioral drift. Possible model-level regression."
    )
    health = {"total_sessions": 4, "drifting_sessions": 2, "drift_fraction": 0.5, "fleet_alert": message}
    assert team.alerts == [(message, health)]
    assert team.fleet.fleet_health() == health

    work(second, reads=12)
    assert team.fleet.fleet_health()["fleet_alert"] is None
    work(second, edits=5)
    assert len(team.alerts) == 1, "one session wavering on the line is the same episode"

    for guard in (first, second):
        work(guard, reads=40)
    for guard in (first, second):
        work(guard, edits=30)
    assert len(team.alerts) == 2


def test_never_for_a_single_session_even_if_registered_twice(team):
    [guard] = team.start(1)
    team.fleet.register(guard)
    work(guard, edits=40)
    assert team.fleet.fleet_health()["drift_fraction"] == 1.0
    assert team.alerts == []


def test_sessions_that_drift_already_alert_as_they_are_registered(team):
    for _ in range(2):
        work(guard := team.guard(), reads=1, edits=5)
        team.fleet.register(guard)
    assert len(team.alerts) == 1


def test_weak_evidence_alerts_before_any_session_drifts():
    team = Team(10, None)
    guards = team.start(10)
    for guard in guards:
        work(guard, reads=8, edits=2)
    assert team.alerts == []
    for _ in range(12):
        for guard in guards:
            work(guard, edits=1)
    [(message, _)] = team.alerts
    assert "early signs of drift in the read:edit ratio" in message
    assert {guard.current_drift().state for guard in guards} == {"steady"}


def hasty_session(team, start):
    guard = SessionGuard(
        team.key, project_id="orchard", drift_thresholds=team.thresholds, clock=lambda: start
    )
    team.fleet.register(guard)
    work(guard, reads=1, edits=5)
    return guard


def test_one_agent_with_85_seconds_between_its_sessions_is_no_fleet(team):
    first = next(STARTS) + 3600
    for task in range(3):
        with hasty_session(team, first + 85 * task) as guard:
            assert guard.current_drift().any_alert
    assert (team.alerts, team.fleet.fleet_health()["total_sessions"]) == ([], 1)


def test_open_sessions_stay_in_the_fleet_when_another_begins_so_the_episode_goes_on(team):
    first = next(STARTS) + 3600
    guards = [hasty_session(team, first + 85 * task) for task in range(4)]
    assert (len(team.alerts), team.fleet.fleet_health()["total_sessions"]) == (1, len(guards))


def test_a_session_leaves_after_a_quiet_hour_and_returns_when_it_works(team):
    first, second = team.start(2)
    work(first, edits=5)
    team.now += 3601
    work(second, edits=5)
    assert (team.fleet.fleet_health()["total_sessions"], team.alerts) == (1, [])
    work(first, edits=1)
    assert len(team.alerts) == 1


def test_a_session_that_has_left_is_not_kept_in_memory(team):
    gone = weakref.ref(team.start(1)[0])
    team.now += 3601
    team.fleet.fleet_health()
    gc.collect()
    assert gone() is None


def test_an_unregistered_session_no_longer_counts(team):
    first, second = team.start(2)
    team.fleet.unregister(first)
    team.fleet.unregister(first)
    for guard in (first, second):
        work(guard, edits=5)
    assert (team.fleet.fleet_health()["total_sessions"], team.alerts) == (1, [])


def test_a_callback_may_ask_for_the_health_and_may_raise(team, caplog):
    def callback(message, health):
        team.alerts.append(team.fleet.fleet_health() == health)
        raise RuntimeError("the pager is broken")

    team.fleet = FleetMonitor(on_fleet_alert=callback)
    for guard in team.start(2):
        work(guard, edits=5)
    assert team.alerts == [True]
    assert "the pager is broken" in caplog.text


def test_an_async_callback_runs_on_the_loop_that_registered(team):
    async def main():
        loops = asyncio.Queue()

        async def callback(message, health):
            await loops.put(asyncio.get_running_loop())

        team.fleet = FleetMonitor(on_fleet_alert=callback)
        for guard in team.start(2):
            await asyncio.to_thread(work, guard, edits=5)
        assert await asyncio.wait_for(loops.get(), 60) is asyncio.get_running_loop()

    asyncio.run(main())


def test_an_async_callback_runs_without_a_loop_too(team):
    async def callback(message, health):
        team.alerts.append(message)

    team.fleet = FleetMonitor(on_fleet_alert=callback)
    for guard in team.start(2):
        work(guard, edits=5)
    assert len(team.alerts) == 1


def test_many_threads_raise_one_alert(team):
    guards = team.start(8)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda guard: work(guard, edits=40), guards))
    assert len(team.alerts) == 1


def test_a_percentage_for_a_fraction_is_refused():
    with pytest.raises(NukezError, match=r"write 0\.5 for half, not 50"):
        FleetMonitor(alert_threshold=50)

// Sessions, from snapshots. Only 18 fields have a fixed type, so all others are read with care.

import { rateNamed } from "./rates.js";

export const STATES = ["learning", "steady", "drifting"]; // from the least worth a look

const AHEAD_OF_CLOCK_SECONDS = 2 * 86400;

const amount = (value) => (Number.isFinite(value) && value >= 0 ? value : null);
const words = (value) => (typeof value === "string" && value ? value : null);
const objects = (value) => (Array.isArray(value) ? value.filter(Boolean) : []);

/** `index` is the snapshot's place in the log, and `href` its receipt's address. Only a team has the rest. */
export function toSession(snapshot, { index = 0, href = null, signer = "", member = null } = {}) {
  const { drift, agent } = snapshot;
  const start = amount(snapshot.started_at) ?? snapshot.timestamp - snapshot.session_duration_seconds;
  return {
    key: `${signer}\n${snapshot.project_id}\n${snapshot.session_id}`,
    id: snapshot.session_id,
    project: snapshot.project_id,
    snapshot,
    signer,
    member,
    index,
    href,
    start,
    end: snapshot.timestamp,
    misdated: Math.max(start, snapshot.timestamp) > Date.now() / 1000 + AHEAD_OF_CLOCK_SECONDS,
    calls: snapshot.total_tool_calls,
    agent: words(agent?.name),
    model: words(agent?.model),
    version: words(agent?.version),
    severalModels: snapshot.models_used > 1,
    partlyRead: snapshot.partly_read === true,
    final: snapshot.final === true,
    backfilled: snapshot.backfilled === true,
    ...toVerdict(drift),
    projectVerdict: drift?.project ? toVerdict(drift.project) : null,
  };
}

/** Positive if `a` is the further of two snapshots of one session. It mirrors `nukez_protocol.furthest`. */
export function byProgress(a, b) {
  return a.calls - b.calls || a.end - b.end || a.index - b.index;
}

/** A session that was signed again under its project's new name counts once, at its furthest. */
export function withoutCopies(sessions) {
  const furthest = new Map();
  for (const session of sessions) {
    // Two projects may each have a session named "first", so a copy must have begun at the same time too.
    const name = `${session.member}\n${session.id}\n${session.start}`;
    if (!furthest.has(name) || byProgress(session, furthest.get(name)) > 0) furthest.set(name, session);
  }
  return [...furthest.values()];
}

/** In order of start. A misdated session would stay the newest for ever, so it takes its place in the log. */
export function inOrderOfStart(sessions) {
  const logged = sessions.toSorted((a, b) => a.index - b.index);
  let before = logged.find((session) => !session.misdated);
  const placed = logged.map((session) => {
    if (!session.misdated) return (before = session);
    const time = before?.start ?? Date.now() / 1000;
    return { ...session, start: time, end: before?.end ?? time };
  });
  return placed.sort((a, b) => a.start - b.start || a.end - b.end);
}

function toVerdict(drift) {
  const bands = Object.entries(drift?.baseline ?? {}).filter(
    ([name, band]) => rateNamed(name) && isBand(band),
  );
  return {
    state: STATES.includes(drift?.state) ? drift.state : null,
    alerts: objects(drift?.alerts).map(toAlert).filter(Boolean),
    notices: objects(drift?.notices).map(toAlert).filter(Boolean),
    bands: new Map(bands.map(([name, band]) => [rateNamed(name).name, band])),
    resetAt: amount(drift?.reset_at),
  };
}

/** `signals` are the rates that raised the alert, its own first. Those `beside` it moved too. */
function toAlert(alert) {
  const own = toShift(alert);
  if (!own) return null;
  const shifts = (list) => objects(list).map(toShift).filter(Boolean);
  return {
    ...own,
    signals: [own, ...shifts(alert.signals).filter(({ name }) => name !== own.name)],
    beside: shifts(alert.beside),
    since: amount(alert.since),
    onsetKnown: alert.onset_known !== false,
    sessions: amount(alert.sessions),
    changes: objects(alert.changes).filter((change) =>
      [change.field, change.before, change.after].every(words),
    ),
  };
}

/** `rate` is missing for a metric that only another client knows. */
function toShift({ metric, before, after }) {
  if (!words(metric) || amount(before) === null || amount(after) === null) return null;
  const rate = rateNamed(metric);
  return { name: rate?.name ?? metric, rate, before, after };
}

function isBand(band) {
  return [band?.low, band?.center, band?.high].every((value) => amount(value) !== null);
}

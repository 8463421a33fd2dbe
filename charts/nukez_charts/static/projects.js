// Projects, from sessions. Each key and agent in a project has a baseline of its own, and so its own verdict.
// Their sessions are called a track.

import { STATES } from "./sessions.js";

const NO_VERDICT = { state: null, alerts: [], notices: [], bands: new Map(), resetAt: null };
const DORMANT_SECONDS = 14 * 86400;
const FIRST_AGENT = "claude-code"; // sessions that name no agent share its baseline

/** `sessions` are in order of start. The most troubled project comes first, and so does its worst track. */
export function toProjects(sessions) {
  const projects = [...Map.groupBy(sessions, (session) => session.project)].map(([id, members]) => {
    const end = lastActive(members);
    const grouped = Map.groupBy(members, ({ signer, agent }) => `${agent ?? FIRST_AGENT} ${signer}`.trim());
    const tracks = [...grouped].map(([name, own]) => toTrack(name, own));
    tracks.sort((a, b) => urgency(b, end) - urgency(a, end) || b.end - a.end);
    const { state, notices } = tracks[0];
    return { id, sessions: members, tracks, state, notices, end };
  });
  const rank = ({ state, notices }) => STATES.indexOf(state) + (notices.length ? 0.5 : 0);
  const lastDay = ({ end }) => Math.floor(end / 86400); // any finer, and running projects would keep swapping
  return projects.sort((a, b) => rank(b) - rank(a) || lastDay(b) - lastDay(a) || a.id.localeCompare(b.id));
}

/** The order of `nukez status`. An agent that was tried once and then left would be learning for ever. */
function urgency({ state, notices, end }, projectEnd) {
  if (state === "drifting") return 4;
  if (state === "learning" && projectEnd - end < DORMANT_SECONDS) return 3;
  return notices.length ? 2 : Number(state !== null);
}

/** The track's verdict is the one signed with its latest session, or the newer one added to that since. */
function toTrack(id, sessions) {
  const [{ signer, member }] = sessions;
  const judged = sessions.filter((session) => session.state ?? session.projectVerdict?.state);
  const latest = judged.findLast((session) => !session.misdated) ?? judged.at(-1);
  const { state, alerts, notices, bands, resetAt } = latest?.projectVerdict ?? latest ?? NO_VERDICT;
  const unweighed = ({ backfilled, start, index }) =>
    backfilled && start < latest.start && index > latest.index;
  return {
    id,
    signer,
    member,
    agent: sessions.find(({ agent }) => agent)?.agent ?? null,
    sessions,
    end: lastActive(sessions),
    state,
    alerts,
    notices,
    bands,
    resetAt,
    addedSince: latest && !latest.projectVerdict ? sessions.filter(unweighed).length : 0,
  };
}

function lastActive(sessions) {
  return sessions.reduce((latest, session) => Math.max(latest, session.end), 0);
}

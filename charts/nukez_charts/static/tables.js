// What goes into the tables of tracks and of sessions.

import { badge } from "./badge.js";
import { html, named } from "./dom.js";
import { abridged, date, dayAndClock, whole } from "./format.js";
import { chartedRates, parts, pooled } from "./rates.js";
import { rateColumns } from "./table.js";

const WORST_SHOWN = 5;
const TELLING_TRIALS = 3;

/** As much of a track's member, key and agent as tells it from the project's other `tracks`. */
export function trackName({ member, signer, agent }, tracks) {
  const severalKeys = tracks.some((other) => other.member === member && other.signer !== signer);
  const severalAgents = tracks.some((other) => other.agent !== agent);
  const names = [member, severalKeys && abridged(signer, 4), severalAgents && (agent ?? "unnamed agent")];
  return names.filter(Boolean).join(" · ");
}

/** A project's tracks, each a button that charts it. One person's only agent needs no table. */
export function trackTable({ tracks, sessions }, chosen, choose) {
  const inTeam = tracks.some(({ member }) => member);
  const button = (track) =>
    html(
      "button.link",
      { "aria-pressed": track === chosen, "data-key": track.id, onclick: () => choose(track) },
      named(trackName(track, tracks)),
    );
  return {
    title: inTeam ? "Members" : "Agents",
    note: "Each has its own baseline. Choose one to chart it.",
    items: inTeam || tracks.length > 1 ? tracks : [],
    rowKind: (track) => (track === chosen ? "chosen" : null),
    columns: [
      { title: inTeam ? "Member" : "Agent", kind: "subject", cell: button },
      { title: "Verdict", kind: "verdict-cell", cell: (track) => badge(track.state, track.notices) },
      { title: "Last active", kind: "muted unbroken", cell: (track) => date(track.end) },
      { title: "Sessions", kind: "figure", cell: (track) => whole(track.sessions.length) },
      ...rateColumns(chartedRates(sessions), (track) => track.sessions),
    ],
  };
}

export function sessionTable({ sessions }) {
  return { title: "Sessions", items: sessions.toReversed(), columns: sessionColumns(sessions) };
}

/** The sessions since the onset that are furthest the wrong way. A rate of one or two events tells little. */
export function worstTable({ sessions, alerts }) {
  const { rate, since } = alerts.find((alert) => alert.rate && alert.since) ?? {};
  const scored = (rate ? sessions : [])
    .filter((session) => session.start >= since && !session.partlyRead && pooled(rate, [session]) !== null)
    .map((session) => ({
      session,
      trials: parts(rate, session)[1],
      badness: pooled(rate, [session]) * (rate.bad === "lower" ? -1 : 1),
    }));
  const telling = ({ trials }) => trials >= TELLING_TRIALS;
  scored.sort((a, b) => telling(b) - telling(a) || b.badness - a.badness || b.trials - a.trials);
  return {
    title: "The worst sessions of this drift",
    note: rate && `By ${rate.label}`,
    items: scored.slice(0, WORST_SHOWN).map(({ session }) => session),
    columns: sessionColumns(sessions),
  };
}

export const startOf = ({ start, misdated }) => (misdated ? "Dated in the future" : dayAndClock(start));

function sessionColumns(sessions) {
  const started = (session) => {
    const { href, key, id } = session;
    return html(href ? "a" : "span", { href, "data-key": key, title: id }, startOf(session));
  };
  return [
    { title: "Started", kind: "subject unbroken", cell: started },
    { title: "Verdict", kind: "verdict-cell", cell: (session) => badge(session.state, session.notices) },
    { title: "Model", kind: "name", cell: (session) => named(abridged(session.model ?? "–", 15)) },
    { title: "Tool calls", kind: "figure", cell: (session) => whole(session.calls) },
    ...rateColumns(chartedRates(sessions), (session) => [session]),
  ];
}

// What goes into the tables of tracks and of sessions.

import { badge } from "./badge.js";
import { html, named } from "./dom.js";
import { abridged, date, dayAndClock, dollars, whole } from "./format.js";
import { parts, pooled, rateNamed, shownValue } from "./rates.js";

const WORST_SHOWN = 5;
const TELLING_TRIALS = 3;

/** A project's tracks, each a button that charts it. One person's only agent needs no table. */
export function trackTable({ tracks, rates }, chosen, choose) {
  const inTeam = tracks.some(({ member }) => member);
  const button = (track) =>
    html(
      "button.link",
      { "aria-pressed": track === chosen, "data-key": track.id, onclick: () => choose(track) },
      named(track.name),
    );
  const verdict = (track) =>
    track.silent
      ? [badge({ state: "silent" }), html("div.muted.small", `was ${track.state ?? "unjudged"}`)]
      : badge(track);
  return {
    title: inTeam ? "Members" : "Agents",
    note: "Each has its own baseline. Choose one to chart it.",
    items: inTeam || tracks.length > 1 ? tracks : [],
    rowKind: (track) => (track === chosen ? "chosen" : null),
    columns: [
      { title: inTeam ? "Member" : "Agent", kind: "subject", cell: button },
      { title: "Verdict", kind: "verdict-cell", cell: verdict },
      { title: "Last active", kind: "muted unbroken", cell: (track) => date(track.end) },
      { title: "Sessions", kind: "figure", cell: (track) => whole(track.count) },
      ...costColumn(tracks),
      ...rateColumns(rates, (track) => track.sessions),
    ],
  };
}

export function sessionTable(track) {
  return { title: "Sessions", items: track.sessions.toReversed(), columns: sessionColumns(track) };
}

/** The sessions since the onset that are furthest the wrong way. A rate of one or two events tells little. */
export function worstTable(track) {
  const { signals, since } =
    track.alerts.find((alert) => rateNamed(alert.signals[0].name) && alert.since) ?? {};
  const rate = signals && rateNamed(signals[0].name);
  const scored = (rate ? track.sessions : [])
    .filter((session) => session.start >= since && !session.partly_read && pooled(rate, [session]) !== null)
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
    columns: sessionColumns(track),
  };
}

function sessionColumns({ sessions, rates }) {
  const started = ({ href, id, start }) =>
    html(href ? "a" : "span", { href, "data-key": id, title: id }, dayAndClock(start));
  return [
    { title: "Started", kind: "subject unbroken", cell: started },
    { title: "Verdict", kind: "verdict-cell", cell: badge },
    { title: "Model", kind: "name", cell: (session) => named(abridged(session.model ?? "–", 15)) },
    { title: "Tool calls", kind: "figure", cell: (session) => whole(session.snapshot.total_tool_calls) },
    ...costColumn(sessions),
    ...rateColumns(rates, (session) => [session]),
  ];
}

/** A column for each rate. `sessionsOf(item)` are the sessions that a row pools. */
function rateColumns(names, sessionsOf) {
  return names.map(rateNamed).map((rate) => ({
    title: rate.title,
    kind: "figure",
    cell: (item) => shownValue(rate, sessionsOf(item)),
  }));
}

function costColumn(items) {
  const column = { title: "Cost", kind: "figure", cell: (item) => dollars(item.cost_usd) };
  return items.some((item) => item.cost_usd !== null) ? [column] : [];
}

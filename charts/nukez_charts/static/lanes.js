// The strips above and below the charts: models and versions, and dates.

import { svg } from "./dom.js";
import { abridged } from "./format.js";
import { timeTicks } from "./scales.js";

const LANE_HEIGHT = 26;
const STRIP_HEIGHT = 5;
const LETTER_WIDTH = 6.8;
const LASTING = 3;
const MEMORY = 5;
const MODEL_COLOURS = 6;

/**
 * For each session, the lasting changes of model or version that began with it. A change lasts if the next
 * sessions keep to it. One odd session is no change, or all that follow would seem to bear its name.
 */
export function agentChanges(sessions) {
  const changes = sessions.map(() => []);
  for (const field of ["model", "version"]) {
    const known = sessions.flatMap((session, index) => (session[field] ? index : []));
    const values = known.map((index) => sessions[index][field]);
    let before = values[0];
    values.forEach((after, position) => {
      const run = values.slice(position, position + LASTING);
      // At the end there are too few sessions to tell, so there it must be new.
      const isNew = () => !values.slice(Math.max(0, position - MEMORY), position).includes(after);
      if (after === before || run.some((value) => value !== after)) return;
      if (run.length < LASTING && !isNew()) return;
      changes[known[position]].push({ field, before, after });
      before = after;
    });
  }
  return changes;
}

/** The class that colours each model of these sessions. Beyond the commonest few, they share one. */
export function modelColours(sessions) {
  const used = Map.groupBy(
    sessions.filter(({ model }) => model),
    ({ model }) => model,
  );
  const commonest = [...used].sort(([, a], [, b]) => b.length - a.length);
  return new Map(commonest.map(([model], rank) => [model, `model-${Math.min(rank, MODEL_COLOURS)}`]));
}

/** Marks for the changes, over a strip that gives each session its own model's colour. */
export function drawChangeLane(sessions, changes, colours, x) {
  const edge = (index) => x.at(index) - x.step / 2;
  const marks = changes.flatMap((list, index) =>
    list.slice(0, 1).map((change) => ({ ...change, at: Math.round(edge(index)) + 0.5 })),
  );
  const cell = (index) =>
    `M${edge(index).toFixed(1)} ${LANE_HEIGHT + STRIP_HEIGHT / 2}h${(x.step + 0.1).toFixed(1)}`;
  const strips = Map.groupBy(sessions.keys(), (index) => colours.get(sessions[index].model));
  const shape = { model: "l-3.5-6h7z", version: "m-0.5 0v-4h1v4z" };
  return svg(
    "svg",
    { width: "100%", height: LANE_HEIGHT + STRIP_HEIGHT, "aria-hidden": true },
    [...strips].map(
      ([colour, indexes]) =>
        colour &&
        svg(`path.strip.${colour}`, { "stroke-width": STRIP_HEIGHT, d: indexes.map(cell).join("") }),
    ),
    marks.map(({ field, at }) =>
      svg(`path.change-mark.${field}`, { d: `M${at} ${LANE_HEIGHT}${shape[field]}` }),
    ),
    placeLabels(marks, x).map(({ field, text, from }) =>
      svg(`text.change-label.${field}`, { x: from, y: 14 }, text),
    ),
  );
}

export function drawDateLane(sessions, x) {
  return svg(
    "svg",
    { width: "100%", height: LANE_HEIGHT, "aria-hidden": true },
    timeTicks(sessions, x).map((tick) =>
      svg("text.tick", { x: tick.x, y: 17, "text-anchor": "middle" }, tick.label),
    ),
  );
}

/** A label stands over its own mark, and over no other of its kind. Models go first, and the newer first. */
function placeLabels(marks, x) {
  const placed = [];
  const ranked = marks.toSorted((a, b) => (b.field === "model") - (a.field === "model") || b.at - a.at);
  for (const mark of ranked) {
    const text = abridged(mark.after, 13);
    const width = text.length * LETTER_WIDTH;
    const from = Math.max(0, Math.min(mark.at - 4, x.right - width));
    const clear = (left, right) => from > right + 4 || from + width < left - 4;
    const rivals = marks.filter((other) => other !== mark && other.field === mark.field);
    if (rivals.every(({ at }) => clear(at, at)) && placed.every((other) => clear(other.from, other.to))) {
      placed.push({ field: mark.field, text, from, to: from + width });
    }
  }
  return placed;
}

// The answers of `nukez compare`, with each ratio's interval drawn on one logarithmic axis.

import { copyable } from "./copyable.js";
import { cardHead, fill, html, named, svg } from "./dom.js";
import { counted, date, decimal, dollars, fixed, whole } from "./format.js";
import { rateNamed } from "./rates.js";

const WIDEST_FACTOR = 4; // an interval that runs beyond this ends at the axis's edge
const FIRST_CARDS = 2;
const CLEAR_FACTOR = 1.25;
const FINDING_TONES = { differs: ".noticed", lower: ".noticed", higher: ".noticed", worse: ".drifting", better: ".steady" };
const MEASURES = {
  solved: { title: "Solved", format: (share) => `${fixed(100 * share, 0)}%` },
  cost: { title: "Cost", format: dollars },
  tokens: { title: "Tokens", format: whole },
  seconds: { title: "Seconds", format: decimal },
};
const COSTS = [
  ["Dollars in all", "cost_usd", dollars],
  ["Dollars per change", "cost_per_change_usd", dollars],
  ["Read from cache", "cache_share", (share) => (share === undefined ? "–" : `${fixed(100 * share, 1)}%`)],
];
const EXPLANATION =
  "Each dot is the later rate divided by the earlier one, and its bar is how far chance could move it. A rate " +
  `differs when its whole bar lies outside the shaded zone, ÷${CLEAR_FACTOR} to ×${CLEAR_FACTOR}. Rates are ` +
  "weighted so that no long session or busy project decides, and dollars are list prices. Nobody randomised " +
  "the work, so the tasks may account for a difference.";

export class Comparisons {
  element = html("section.comparisons.stack");
  #limit = FIRST_CARDS;
  #open = new Map(); // by title, so that news closes no card that the reader opened

  /** With `firstOpen`, the first card starts unfolded. */
  show(cards, firstOpen = true) {
    this.element.hidden = !cards.length;
    const drawn = cards.slice(0, this.#limit).map((card, index) => {
      const key = JSON.stringify([card.a.name, card.b.name, card.shared]);
      const open = this.#open.get(key) ?? (firstOpen && index === 0);
      const ontoggle = ({ target }) => this.#open.set(key, target.open);
      return html("details.card.comparison", { open: open ? "" : null, ontoggle }, comparisonCard(card, key));
    });
    const onclick = () => {
      this.#limit = Infinity;
      this.show(cards, firstOpen);
    };
    const left = cards.length - drawn.length;
    const more = left > 0 && html("button.link", { onclick }, `Show ${counted(left, "more change")}`);
    fill(this.element, html("h2", "What changed with the model or version"), drawn, more);
  }
}

/** One answer, alone and unfolded. */
export function comparisonOf(card) {
  return html("details.card.comparison", { open: "" }, comparisonCard(card));
}

/** A trial's measures. `solved` is a difference, and the others are ratios, which have an interval drawn. */
export function trialMeasures(measures) {
  const row = ({ name, a, b, effect, low, high, finding }) => {
    const { title, format } = MEASURES[name] ?? rateNamed(name);
    const points = (share) => `${share > 0 ? "+" : ""}${fixed(100 * share, 0)}`;
    const [change, bound] =
      name === "solved" ? [`${points(effect)} points`, points] : [`×${fixed(effect, 2)}`, (end) => fixed(end, 2)];
    const interval = name !== "solved" && low !== null && drawInterval(effect, low, high, 1);
    const words = [change, low !== null && ` (${bound(low)} to ${bound(high)})`];
    return measureRow(title, `${format(a)} → ${format(b)}`, interval, words, finding);
  };
  const about =
    "Figures are means for one run, and dollars are list prices. Each dot is B divided by A on a typical task, " +
    "and its bar is the 95% interval. Only “solved” can say worse or better.";
  return html(
    "section.card.comparison",
    cardHead("From A to B"),
    html("ul", measures.filter(({ a }) => a !== null).map(row)),
    html("footer.stack", html("p.muted.small", about)),
  );
}

function comparisonCard({ a, b, shared, finding, metrics, command, ...more }, key) {
  const side = ({ name, sessions }) => [html("strong", named(name)), ` (${counted(sessions, "session")})`];
  const title = html(
    "span",
    [side(a), " → ", side(b)],
    shared.length > 0 && html("span.muted", ", with ", named(shared.join(", "))),
  );
  const costs = COSTS.filter(([, field]) => field in a || field in b).map(([label, field, format]) =>
    html("li.cost", html("span", label), html("span.figure", `${format(a[field])} → ${format(b[field])}`)),
  );
  const unpriced = costs.length > 0 && a.unpriced_sessions + b.unpriced_sessions;
  const notes = [
    Object.entries({ a, b }).map(
      ([which, { name }]) =>
        more.more_needed[which] > 0 && [
          named(name),
          ` needs ${counted(more.more_needed[which], "more session")}. `,
        ],
    ),
    more.other_onset && `The difference began about ${date(more.other_onset)}, and not with this change. `,
    more.left_out > 0 &&
      `Left out: ${counted(more.left_out, "session")} in a project that the other side lacks. `,
    unpriced > 0 && `The dollars leave out ${counted(unpriced, "session")} of unknown cost. `,
  ];
  const verdict = more.other_onset
    ? html("span.badge", "Differs, since another time")
    : findingBadge(finding);
  return [
    html("summary", { "data-key": key }, title, verdict),
    html("ul", metrics.map(comparedRate), costs),
    html("footer.stack", html("p", notes), html("p.muted.small", EXPLANATION), command && copyable(command)),
  ];
}

function findingBadge(finding) {
  const words = finding[0].toUpperCase() + finding.slice(1).replaceAll("_", " ");
  return html(`span.badge${FINDING_TONES[finding] ?? ""}`, words);
}

function comparedRate({ name, a, b, ratio, low, high, finding }) {
  const { title, format } = rateNamed(name);
  const known = [ratio, low, high].every(Number.isFinite);
  const words = [ratio !== undefined && `×${fixed(ratio, 2)}`, known && ` (${fixed(low, 2)} to ${fixed(high, 2)})`];
  const figures = `${format(a ?? null)} → ${format(b ?? null)}`;
  return measureRow(title, figures, known && drawInterval(ratio, low, high), words, finding);
}

function measureRow(title, figures, interval, words, finding) {
  return html(
    `li.${finding}`,
    html("span", title),
    html("span.figure", figures),
    interval || html("span.interval"),
    html("span.small.muted", words),
    findingBadge(finding),
  );
}

function drawInterval(ratio, low, high, margin = CLEAR_FACTOR) {
  const share = (factor) => 50 + 50 * Math.max(-1, Math.min(1, Math.log(factor) / Math.log(WIDEST_FACTOR)));
  const at = (factor) => `${share(factor).toFixed(1)}%`;
  const zone = share(margin) - share(1 / margin);
  return svg(
    "svg.interval",
    { width: "100%", height: 24, "aria-hidden": true },
    svg("line.grid", { x1: 0, x2: "100%", y1: 12, y2: 12 }),
    svg("rect.zone", { x: at(1 / margin), width: `${zone.toFixed(1)}%`, height: 24 }),
    svg("line.change-line", { x1: "50%", x2: "50%", y1: 0, y2: 24 }),
    svg("line.bar", { x1: at(low), x2: at(high), y1: 12, y2: 12 }),
    svg("circle", { cx: at(ratio), cy: 12, r: 4.5 }),
  );
}

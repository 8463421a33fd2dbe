// The answers of `nukez compare`, with each ratio's interval drawn on one logarithmic axis.

import { html, named, svg } from "./dom.js";
import { counted, fixed } from "./format.js";
import { rateNamed } from "./rates.js";

const WIDEST_FACTOR = 4; // an interval that runs beyond this ends at the axis's edge
const CLEAR_FACTOR = 1.25;
const FINDING_WORDS = { differs: "Differs", no_clear_difference: "No clear difference", too_few: "Too few" };

export function comparisonCards(comparisons) {
  const explanation =
    "Each dot is the later rate divided by the earlier one, and its bar is how far chance could move it. A rate " +
    `differs when its whole bar lies outside the shaded zone, ÷${CLEAR_FACTOR} to ×${CLEAR_FACTOR}. ` +
    "The work changed too, so that is no proof of a cause.";
  return (
    comparisons.length > 0 &&
    html(
      "section.comparisons",
      html("h2", "What changed with the model or version"),
      html("p.muted", explanation),
      comparisons.map(comparisonCard),
    )
  );
}

function comparisonCard({ a, b, finding, metrics }, index) {
  const [first, second] = [a, b].map(({ selector }) => selector.split(/,(?=\w+=)/));
  const shared = first.filter((term) => second.includes(term));
  const side = (terms, { sessions }) => [
    html("strong", named(terms.filter((term) => !shared.includes(term)).join(","))),
    ` (${counted(sessions, "session")})`,
  ];
  const title = html(
    "span",
    [side(first, a), " → ", side(second, b)],
    shared.length > 0 && html("span.muted", ", with ", named(shared.join(", "))),
  );
  return html(
    "details.card.comparison",
    { open: index === 0 ? "" : null },
    html("summary", title, findingBadge(finding)),
    html("ul", metrics.map(comparedRate)),
  );
}

function findingBadge(finding) {
  return html(finding === "differs" ? "span.badge.noticed" : "span.badge", FINDING_WORDS[finding]);
}

function comparedRate({ name, a, b, ratio, low, high, finding }) {
  const rate = rateNamed(name);
  const known = [ratio, low, high].every(Number.isFinite);
  return html(
    `li.${finding}`,
    html("span", rate.title),
    html("span.figure", finding !== "too_few" && `${rate.format(a ?? null)} → ${rate.format(b ?? null)}`),
    known ? drawInterval(ratio, low, high) : html("span.interval"),
    html("span.small.muted", known && `×${fixed(ratio, 2)} (${fixed(low, 2)} to ${fixed(high, 2)})`),
    findingBadge(finding),
  );
}

function drawInterval(ratio, low, high) {
  const share = (factor) => 50 + 50 * Math.max(-1, Math.min(1, Math.log(factor) / Math.log(WIDEST_FACTOR)));
  const at = (factor) => `${share(factor).toFixed(1)}%`;
  const zone = share(CLEAR_FACTOR) - share(1 / CLEAR_FACTOR);
  return svg(
    "svg.interval",
    { width: "100%", height: 24, "aria-hidden": true },
    svg("line.grid", { x1: 0, x2: "100%", y1: 12, y2: 12 }),
    svg("rect.zone", { x: at(1 / CLEAR_FACTOR), width: `${zone.toFixed(1)}%`, height: 24 }),
    svg("line.change-line", { x1: "50%", x2: "50%", y1: 0, y2: 24 }),
    svg("line.bar", { x1: at(low), x2: at(high), y1: 12, y2: 12 }),
    svg("circle", { cx: at(ratio), cy: 12, r: 4.5 }),
  );
}

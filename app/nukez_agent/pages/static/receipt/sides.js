// The two sides of a comparison, a dot for each session. It draws no conclusion.

import { cardHead, html, named, svg } from "../../charts/dom.js";
import { counted, period } from "../../charts/format.js";
import { isLogarithmic, pooled, rateNamed } from "../../charts/rates.js";

// Every rate that a comparison judges, so that the one that differs is never missing.
const DRAWN = [
  "research_per_change", "blind_edit_rate", "tool_error_rate", "interrupt_rate", "thinking_share", "thinking_length",
];
const MOST_DOTS = 300;

export function sideCards(question, sides) {
  const about = (sessions, index) => {
    const times = sessions.map(({ snapshot }) => snapshot.timestamp);
    return html(
      "section.card.pad.arm",
      html("h2", `${"AB"[index]} is `, named(question["ab"[index]])),
      html("p", html("strong", counted(sessions.length, "session"))),
      times.length > 0 && html("p.muted.small", `${period(Math.min(...times), Math.max(...times))}, by the signer’s clock.`),
    );
  };
  const sampled = sides.some((side) => side.length > MOST_DOTS) ? `, or an even sample of ${MOST_DOTS}` : "";
  return [
    html("div.arms", sides.map(about)),
    html(
      "section.card",
      cardHead("Both sides", `A dot for each session${sampled}. Only the command says whether they differ.`),
      DRAWN.map((name) => spread(rateNamed(name), sides)),
    ),
  ];
}

function spread(rate, sides) {
  const values = sides.map((side) =>
    Float64Array.from(side.map((session) => pooled(rate, [session])).filter(Number.isFinite)).sort(),
  );
  if (!values.some((side) => side.length)) return null;
  const scale = isLogarithmic(rate) ? Math.log1p : Number;
  const ends = values.filter((side) => side.length).flatMap((side) => [side[0], side.at(-1)]);
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const at = (value) => `${(100 * ((scale(value) - scale(least)) / (scale(most) - scale(least) || 1))).toFixed(1)}%`;
  const row = (side, index) => {
    const count = Math.min(side.length, MOST_DOTS);
    const dot = (_, place) =>
      svg("circle", { cx: at(side[Math.floor((place * side.length) / count)]), cy: 6 + ((place * 7) % 17), r: 3 });
    const median = count ? (side[(side.length - 1) >> 1] + side[side.length >> 1]) / 2 : null;
    return [
      html("span.muted", "AB"[index]),
      svg(
        index ? "svg.later" : "svg",
        { width: "100%", height: 28, "aria-hidden": true },
        svg("line.track", { x1: 0, x2: "100%", y1: 14, y2: 14 }),
        Array.from({ length: count }, dot),
        count > 0 && svg("line", { x1: at(median), x2: at(median), y1: 2, y2: 26 }),
      ),
      html("span.figure.small", count ? `median ${rate.format(median)}` : "not reported"),
    ];
  };
  return html(
    "div.spread",
    { "data-rate": rate.name },
    html("h3", rate.title),
    values.map(row),
    html("div.ends.muted.small", [...new Set([least, most])].map((end) => html("span", rate.format(end)))),
  );
}

import { html } from "./dom.js";

const VERDICTS = { learning: "Learning", steady: "Steady", drifting: "Drifting" };

export const verdictWord = (state) => VERDICTS[state] ?? "No verdict";

/** A drift state, in a word as well as a colour. A notice leaves the state steady, and marks the badge. */
export function badge(state, notices = []) {
  if (state === "steady" && notices.length) return html("span.badge.noticed", "Steady, notice");
  return html(`span.badge.${state ?? "unknown"}`, verdictWord(state));
}

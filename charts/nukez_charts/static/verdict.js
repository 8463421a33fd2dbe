// A verdict's banner and its list of checks. A status is "passed", "failed" or "not_checked".

import { cardHead, html, svg } from "./dom.js";

const ICONS = {
  passed: "M5.5 10.5l3 3 6-7",
  failed: "M6.5 6.5l7 7m0-7l-7 7",
  not_checked: "M6.5 10h7",
};
const STATUS_WORDS = { passed: "Passed", failed: "Failed", not_checked: "Not checked" };

export const worstOf = (statuses) =>
  ["failed", "not_checked", "passed"].find((status) => statuses.includes(status));

/** The round mark of a status. It only repeats what the text beside it says. */
export function statusIcon(status) {
  return svg(
    `svg.icon.${status}`,
    { viewBox: "0 0 20 20", "aria-hidden": true },
    svg("path", { d: ICONS[status] }),
  );
}

export function banner(status, title, ...body) {
  return html(
    `section.verdict.${status}`,
    { role: "status", "data-status": status },
    statusIcon(status),
    html("div", html("h2", title), body),
  );
}

export const checkTitle = (name) =>
  name === "service_copy" ? "The service’s copy" : name[0].toUpperCase() + name.slice(1).replace("_", " ");

export function checksCard(title, checks) {
  const row = ({ name, status, detail }) =>
    html(
      "li",
      { "data-check": name, "data-status": status },
      statusIcon(status),
      html("strong", checkTitle(name)),
      html("span.status.small", STATUS_WORDS[status]),
      html("p.muted.small", detail),
    );
  return html("section.card", cardHead(title), html("ul.checks", checks.map(row)));
}

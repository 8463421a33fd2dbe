// A trial's two arms, and a row for each of its tasks.

import { cardHead, html, named } from "./dom.js";
import { counted, whole } from "./format.js";

const OUTCOME_BADGES = { solved: "span.badge.steady", failed: "span.badge.drifting", void: "span.badge" };
const LINE_KINDS = { "+": "span.added", "-": "span.removed", "@": "span.muted" };

const having = (tries, outcome) => tries.filter((each) => each.outcome === outcome).length;

/** A task is `{ name, a, b }`, with each arm's tries. A try has an `outcome`, and may have a `diff`. */
export function trialCards({ arms, repeats, tasks }) {
  const total = (arm, index) => armCard("AB"[index], arm, tasks.flatMap((task) => task["ab"[index]]), repeats * tasks.length);
  const heads = ["Task", "A", "B"].map((title) => html("span", title));
  return [
    html("div.arms", arms.map(total)),
    html(
      "section.card.tasks",
      cardHead("Each task"),
      html("div.task-row.muted.small", heads),
      tasks.map((task) => taskRow(task, repeats)),
    ),
  ];
}

function armCard(letter, { label, version }, tries, planned) {
  const [solved, failed, voided] = ["solved", "failed", "void"].map((outcome) => having(tries, outcome));
  const notes = [
    solved + failed < planned && `${counted(planned - solved - failed, "run")} missing.`,
    voided > 0 && `${counted(voided, "void try", "void tries")}, not counted.`,
  ];
  return html(
    "section.card.pad.arm",
    html("h2", `${letter} is `, named(label), version && html("span.muted", ", version ", named(version))),
    html("p", html("strong", `${whole(solved)} of ${whole(solved + failed)}`), " runs solved"),
    html("meter", { max: Math.max(solved + failed, 1), value: solved, "aria-hidden": true }),
    html("p.muted.small", notes.filter(Boolean).join(" ")),
  );
}

function taskRow({ name, a, b }, repeats) {
  const outcomes = (tries) => {
    const missing = repeats - tries.length + having(tries, "void");
    return html(
      "span.outcomes",
      tries.map(({ outcome }) => html(OUTCOME_BADGES[outcome], outcome)),
      Array.from({ length: missing }, () => html("span.badge.noticed", "missing")),
    );
  };
  const cells = [html("span", named(name)), outcomes(a), outcomes(b)];
  if (![...a, ...b].some((each) => "diff" in each)) return html("div.task-row.task", cells);
  const diffs = html("div.diffs");
  const side = (tries, index) => html("div", tries.map((each) => diffOf("AB"[index], each)));
  const ontoggle = () => diffs.firstChild || diffs.append(...[a, b].map(side)); // diffs can be long
  return html("details.task", { ontoggle }, html("summary.task-row", cells), diffs);
}

function diffOf(letter, { run, outcome, reason, diff }) {
  const line = (text) => html(LINE_KINDS[text[0]] ?? "span", `${text}\n`);
  return [
    html("h3", `${letter}, run ${run}: ${outcome}`, reason && html("span.muted", " (", named(reason), ")")),
    diff
      ? html("pre", { tabindex: 0 }, html("code", diff.trimEnd().split("\n").map(line)))
      : html("p.muted", diff === null ? "No diff was kept." : "It changed nothing."),
  ];
}

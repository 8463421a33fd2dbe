// The offline report: the explorer, over the snapshots that are in the same file.

import { comparisonCards } from "./comparisons.js";
import { fill, html } from "./dom.js";
import { Explorer } from "./explorer.js";
import { counted, period } from "./format.js";
import { toProjects } from "./projects.js";
import { inOrderOfStart, toSession } from "./sessions.js";

function showReport(main, { snapshots, comparisons, anonymized }) {
  const title = html("h1", "Agent behavior report");
  if (!snapshots.length) {
    const advice = ["Give ", html("code", "nukez scan"), " a folder of transcripts, or an earlier date."];
    return fill(main, html("div.card.state", html("h1", "No sessions to report"), html("p", advice)));
  }
  const sessions = inOrderOfStart(snapshots.map((snapshot, index) => toSession(snapshot, { index })));
  const projects = toProjects(sessions);
  const last = Math.max(...projects.map((project) => project.end));
  const extent = `${counted(snapshots.length, "session")} in ${counted(projects.length, "project")}`;
  const about = `${extent}, ${period(sessions[0].start, last)}. Dates are in UTC.${anonymized ? " Names are left out." : ""}`;
  const project = new URLSearchParams(location.hash.slice(1)).get("project");
  const explorer = new Explorer({ view: { project }, withCommands: !anonymized });
  fill(
    main,
    html("header.page-head", html("div", title, html("p.muted", about))),
    comparisonCards(comparisons),
    explorer.element,
  );
  explorer.show(projects);
}

showReport(document.getElementById("main"), JSON.parse(document.getElementById("data").textContent));

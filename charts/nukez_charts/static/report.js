// The offline report: the explorer, over the data that is in the same file.

import { Comparisons } from "./comparisons.js";
import { fill, html, pageHead } from "./dom.js";
import { Explorer } from "./explorer.js";
import { counted, period } from "./format.js";
import { misdatedNote, spending } from "./notes.js";

function showReport(main, data) {
  const { projects, count, erased, start, end, anonymized } = data;
  if (!projects.length) {
    const advice = ["Give ", html("code", "nukez scan"), " a folder of transcripts, or an earlier date."];
    const title = html("h1", "No sessions to report");
    return fill(main, html("div.card.state", title, html("p", advice), misdatedNote(data)));
  }
  const extent = `${counted(count, "session")} in ${counted(projects.length, "project")}`;
  const about = `${extent}, ${period(start, end)}. Dates are in UTC.${anonymized ? " Names are left out." : ""}`;
  const project = new URLSearchParams(location.hash.slice(1)).get("project");
  const [comparisons, explorer] = [new Comparisons(), new Explorer({ view: { project } })];
  const head = [
    html("p.muted", about),
    erased > 0 && html("p.muted", `Also charted: ${counted(erased, "session")} erased everywhere but here.`),
    spending(data),
    misdatedNote(data),
  ];
  fill(main, pageHead("Agent behavior report", head), comparisons.element, explorer.element);
  comparisons.show(data.changes);
  explorer.show(projects);
}

showReport(document.getElementById("main"), JSON.parse(document.getElementById("data").textContent));

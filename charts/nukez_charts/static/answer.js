// A page with one answer: what `nukez verify` found, or a trial as `nukez trial show` tells it.

import { comparisonOf, trialMeasures } from "./comparisons.js";
import { copyable } from "./copyable.js";
import { fill, html, named, pageHead } from "./dom.js";
import { moment } from "./format.js";
import { trialCards } from "./tasks.js";
import { banner, checksCard } from "./verdict.js";

function showAnswer(main, { title, subject, made_at: madeAt, verdict, sentences, comparison, trial, ...more }) {
  const section = (heading, ...body) => html("section.card.pad.stack", html("h2", heading), body);
  const paragraphs = (texts) => texts.map((text) => html("p", text));
  const [arms, tasks] = trial ? trialCards(trial) : [];
  const about = html("p.muted", named(subject), ` · written ${moment(madeAt)}`);
  const parts = [
    verdict && banner(verdict.status, verdict.title, paragraphs(verdict.limits)),
    sentences.length > 0 && section("The answer", html("div.sentences", paragraphs(sentences))),
    comparison && comparisonOf(comparison),
    trial && [arms, trialMeasures(trial.measures), tasks],
    verdict && checksCard("Checks", verdict.checks),
    more.notes.length > 0 && section("Notes", paragraphs(more.notes)),
    more.command &&
      section(
        "Check it yourself",
        html("p.muted", "This needs the file, and NukezAgent’s client. Confirm the keys with their owners."),
        copyable(more.command),
      ),
  ];
  fill(main, pageHead(title, about), html("div.column", parts));
}

showAnswer(document.getElementById("main"), JSON.parse(document.getElementById("data").textContent));

// An evidence file, of a comparison or of a trial. The page checks and draws it, and leaves the answer to Python.

import { html, named, namedList, pageHead } from "../../charts/dom.js";
import { counted } from "../../charts/format.js";
import { trialCards } from "../../charts/tasks.js";
import { banner, checksCard } from "../../charts/verdict.js";
import { readEvidence } from "../verifier/evidence/file.js";
import { checkGaps } from "../verifier/evidence/gaps.js";
import { checkReceipts } from "../verifier/evidence/receipts.js";
import { checkTrial } from "../verifier/evidence/trial.js";
import { outcome } from "../verifier/outcome.js";
import { fileCommand, installAdvice } from "./command.js";
import { published } from "./examine.js";
import { snapshotNotes } from "./notes.js";
import { sidesOf } from "./selectors.js";
import { sideCards } from "./sides.js";
import { doubtful } from "./statement.js";

const KINDS = {
  comparison: {
    whole: "Signed, in the log, and without gaps.",
    gapped: "The sessions could have been chosen",
    open: "Sessions that were signed late could still have been chosen, and only the chain’s dates show that.",
    unproved: "that the numbers are true, or that every session was signed",
    examine: async (evidence, held) => {
      const sides = sidesOf(evidence.question, held);
      const checks = [await outcome("gaps", () => checkGaps(evidence, held))];
      return { checks, draw: () => sides && sideCards(evidence.question, sides) };
    },
  },
  trial: {
    whole: "Signed, in the log, and no run is missing.",
    gapped: "This trial is incomplete",
    open: "Only the chain’s dates show whether the plan was fixed before the first run began.",
    unproved: "that the outcomes are true, or that there was no rehearsal, or plan under another key",
    examine: async ({ plan }, held) => {
      const { checks, tasks } = await checkTrial(plan, held);
      return { checks, draw: () => trialCards({ ...plan, tasks }) };
    },
  },
};

export async function evidenceView(json, file, tell) {
  const evidence = readEvidence(json);
  const [kind, { logKeys, source }] = [KINDS[evidence.kind], await published()];
  const documents = evidence.receipts.map((each, index) => [`receipt ${index + 1}`, each, "signed_snapshot"]);
  if (evidence.kind === "trial") documents.unshift(["the plan’s receipt", evidence.plan_receipt, "signed_record"]);
  const { checks, held, foreign } = await checkReceipts(documents, logKeys, tell);
  const found = held && (await kind.examine(evidence, held));
  checks.push(...(found?.checks ?? []));
  const sound = found && checks.every(({ status }) => status !== "failed");
  return html(
    "div.receipt",
    pageHead(`Evidence of a ${evidence.kind}`, html("p.muted", named(file.name))),
    verdict(kind, checks, foreign),
    sound && oddities(held),
    sound && html("div.column", found.draw(), signersCard(held, evidence.question)),
    html(sound ? "div.column" : "div.column.whole", answerCard({ file, foreign, source }), checksCard("Checks in your browser", checks)),
  );
}

/** Never green: the page has neither the dates nor the answer. */
function verdict(kind, checks, foreign) {
  const failed = checks.find(({ status }) => status === "failed");
  if (failed) {
    return banner("failed", "This evidence does not hold", html("p", `${failed.detail} Do not rely on anything that it says.`));
  }
  const open = checks.filter(({ name, status }) => status !== "passed" && name !== "anchor");
  const partly = foreign ? "This evidence is from another log" : "Only partly checked";
  const title = !open.length
    ? `${kind.whole} Its dates and its answer are not checked.`
    : open.at(-1).name === "receipts"
      ? partly
      : kind.gapped;
  return banner(
    "not_checked",
    title,
    html("p", [...open.map(({ detail }) => detail), kind.open].join(" ")),
    html("p.limits", html("strong", "It does not prove "), `who holds the key, ${kind.unproved}.`),
  );
}

function oddities(held) {
  const notes = held.flatMap(({ snapshot }) => (snapshot ? snapshotNotes(snapshot, Infinity).slice(0, 1) : []));
  const words = `${counted(notes.length, "snapshot")} can’t be right. ${notes[0]}`;
  return notes.length > 0 && doubtful(html("p", words));
}

function answerCard(place) {
  return html(
    "section.card.pad.stack.independent",
    html("h2", "Get the answer"),
    html(
      "p.muted",
      "The command checks the file again without trusting this page’s script, asks the chain for the dates, ",
      "and computes the answer. It also writes all that as one page, to attach to a bug report.",
    ),
    fileCommand(place, "--html", "answer.html"),
    installAdvice(place.source),
  );
}

function signersCard(held, question) {
  const signers = [...new Set(held.map(({ signer }) => signer))];
  return html(
    "section.card.pad.stack",
    html("h2", "Signed by"),
    signers.map((signer) => html("code", signer)),
    html("p.muted", "Anyone can make a key. Give the command ", html("code", "--signer"), " and the key that you expect."),
    question?.projects.length > 0 && html("p.muted", "The question is only about ", namedList(question.projects), "."),
  );
}

// Reading an evidence file, as strictly as `nukez verify` does.

import { parseExactly } from "../json.js";
import { readPlan } from "./plan.js";
import { insist, isText } from "./reading.js";

/** A receipt may have further members, even one named `kind`. */
export const isEvidence = (document) => document?.constructor === Object && "kind" in document && !("oev" in document);

export function readEvidence(json) {
  insist(JSON.rawJSON, "this browser is too old to read it exactly: update it");
  const document = parseExactly(json);
  const { kind, version, receipts, question } = document;
  insist(
    version === 1 && ["comparison", "trial"].includes(kind),
    "this page reads evidence of version 1, and of the kind comparison or trial",
  );
  insist(Array.isArray(receipts) && (receipts.length || kind === "trial"), "it holds no list of receipts");
  if (kind === "trial") return { ...document, plan: readPlan(document.plan) };
  const texts = Array.isArray(question?.projects) && [question.a, question.b, question.method, ...question.projects];
  insist(texts && texts.every((text) => isText(text, 1000)), "its question is missing or wrong");
  return document;
}

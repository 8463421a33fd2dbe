// /r/{receipt_id}: fetch a receipt or take a saved one, check it here, and show what it says.

import { fill, html } from "../charts/dom.js";
import { lookupForm } from "./lookup.js";
import { stateCard, unreachable } from "./parts.js";
import { compareWithService } from "./receipt/copy.js";
import { acceptFiles, readText } from "./receipt/drop.js";
import { evidenceCard, isEvidence } from "./receipt/evidence.js";
import { receiptView } from "./receipt/view.js";
import { RECEIPT_ID, ServiceError, getJson, getText, repeat } from "./service.js";
import { namesAnotherLog, verify } from "./verifier/checks.js";
import { NotChecked } from "./verifier/outcome.js";
import { NotAReceipt, readJson, readReceipt } from "./verifier/shape.js";

const POLL_SECONDS = 2;
const GONE = 410;
const PROVE_OURS = ["receipt_id", "checkpoint", "inclusion"];

const view = document.getElementById("view");
let latest; // the id or the file that is wanted now: an answer about any other comes too late

const notChecked = (error) => Promise.reject(new NotChecked(error.message));
const liveLog = {
  checkpoint: () => getText("v1/log/checkpoint").catch(notChecked),
  consistency: (from, to) =>
    getJson("v1/log/consistency", { from, to }).then(({ proof }) => proof, notChecked),
};

function show(source, content) {
  if (source !== latest) return;
  fill(view, content);
  view.classList.toggle("has-receipt", !content.matches(".state"));
}

async function publishedKeys() {
  const { log, retired_logs: retired, chains } = await getJson(".well-known/nukez.json");
  const logs = [log, ...retired];
  return { logKeys: logs.map(({ key }) => key), origins: logs.map(({ origin }) => origin), chains };
}

/** Check a receipt against the keys that this service publishes. */
async function examine(json, { askedId, file }) {
  const receipt = readReceipt(json);
  const { logKeys, chains } = await publishedKeys();
  const checks = await verify(receipt, { logKeys, askedId, log: file ? null : liveLog });
  const foreign = Boolean(file) && namesAnotherLog(receipt, logKeys);
  // An id is the permission to read a receipt, so it goes only to the service whose log holds that receipt.
  const ours = checks.every(({ name, status }) => status === "passed" || !PROVE_OURS.includes(name));
  const copy = file && ours ? await compareWithService(receipt) : null;
  if (copy) checks.push(copy.check);
  const standings = file ? (copy?.standings ?? []) : receipt.anchors.map(() => "same");
  return { json, receipt, checks, chains, askedId, file, foreign, standings };
}

async function fileView(file) {
  const json = await readText(file);
  const document = readJson(json);
  if (isEvidence(document)) return evidenceCard(document, file, (await publishedKeys()).origins);
  return receiptView(await examine(json, { file }));
}

function follow(id) {
  let shown = null;
  latest = id;
  return repeat(async () => {
    if (latest !== id) return false;
    try {
      const json = await getText(`v1/receipts/${id}`);
      if (shown && !readReceipt(json).anchors.length) return true;
      shown = await examine(json, { askedId: id });
      show(id, receiptView(shown));
      return !shown.receipt.anchors.length;
    } catch (error) {
      const missing = error.code === "unknown_receipt" || error.status === GONE;
      if (missing) show(id, error.status === GONE ? goneReceipt(error.code) : unknownReceipt());
      else if (!shown || !(error instanceof ServiceError)) show(id, trouble(error, "The service’s answer"));
      return error instanceof ServiceError && !missing;
    }
  }, POLL_SECONDS);
}

async function openFile(file) {
  latest = file;
  // At once, or the verdict on the receipt before would pass for this one's.
  fill(view, html("p.loading", { role: "status" }, html("i.spinner"), "Checking the file…"));
  view.classList.remove("has-receipt");
  try {
    show(file, await fileView(file));
  } catch (error) {
    const retry = html("p", "Its keys are needed for the checks. Choose the file again in a moment.");
    show(
      file,
      error instanceof ServiceError
        ? stateCard("The service is not answering", retry)
        : trouble(error, "That file"),
    );
  }
  scrollTo(0, 0);
}

function trouble(error, subject) {
  if (error instanceof ServiceError) return unreachable(error);
  if (!(error instanceof NotAReceipt)) throw error;
  return stateCard(
    `${subject} is not a receipt`,
    html("p", `Nothing was checked, because ${error.message}.`),
    html(
      "p",
      "A receipt is the JSON that this page downloads, or that ",
      html("code", "nukez receipt ID"),
      " prints.",
    ),
  );
}

function goneReceipt(code) {
  const [title, who] =
    code === "erased"
      ? ["This snapshot was erased", "its signer erased it"]
      : ["This snapshot was removed", "its operator took it down"];
  return stateCard(
    title,
    html("p", `The service says that ${who}. This page cannot check that, so take it as the service’s word.`),
    html(
      "p",
      "Its place in the log stays, so every other receipt holds. A saved copy of this one still verifies: drop it on this page.",
    ),
  );
}

function unknownReceipt() {
  return stateCard(
    "This service has no such receipt",
    html("p", "Check that the link is whole, and that it names the service that the snapshot was sent to."),
    html(
      "p",
      "If the snapshot is yours, it may still be waiting to be sent: run ",
      html("code", "nukez flush"),
      " and reload.",
    ),
    lookupForm(),
  );
}

acceptFiles(document.getElementById("drop"), openFile);

const asked = location.pathname.split("/").at(-1);
if (!asked) {
  const about = html(
    "p",
    "Your browser checks the signature and the log’s proofs. There is nothing to install.",
  );
  show(latest, stateCard("Check a receipt", about, lookupForm()));
} else if (RECEIPT_ID.exec(asked)?.[0] === asked) {
  follow(asked);
} else {
  show(latest, unknownReceipt());
}

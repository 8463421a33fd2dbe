// What a receipt's snapshot says: who signed it and when, and its metrics in plain words.

import { badge } from "../../charts/badge.js";
import { html, named } from "../../charts/dom.js";
import { counted, decimal, duration, moment, percent, whole } from "../../charts/format.js";
import { alertHeadline } from "../../charts/metrics.js";
import { toSession } from "../../charts/sessions.js";
import { Failed } from "../verifier/outcome.js";
import { readSnapshot } from "../verifier/snapshot.js";
import { snapshotNotes } from "./notes.js";

export function notesCard({ receipt, standings }) {
  const snapshot = snapshotOf(receipt);
  const times = receipt.anchors
    .filter((_, index) => standings[index] === "same")
    .map((anchor) => anchor.block_time ?? Infinity);
  const notes = snapshot ? snapshotNotes(snapshot, Math.min(...times)) : [];
  return (
    notes.length > 0 &&
    html(
      "section.notes.callout.wary.whole",
      html("h2", "Signed, but doubtful"),
      html(
        "ul",
        notes.map((note) => html("li", note)),
      ),
    )
  );
}

export function statementCards(receipt, checks) {
  const signed = checks.every(
    ({ name, status }) => status === "passed" || !["content_hash", "signature"].includes(name),
  );
  const snapshot = snapshotOf(receipt);
  const session = snapshot && toSession(snapshot);
  return [
    html(
      "section.card",
      html("div.card-head", html("h2", signed ? "Who signed what, and when" : "What the receipt claims")),
      html("dl.facts", signerFact(receipt), session && sessionFacts(session)),
    ),
    html(
      "section.card",
      html(
        "div.card-head",
        html("h2", "How the agent behaved"),
        html("span.muted.small", "As counted by the signer"),
      ),
      session && [html("ul.behavior", behavior(snapshot)), session.state && driftNote(session)],
      html("details.exact", html("summary", "The exact text"), html("pre", receipt.signed_snapshot)),
    ),
  ];
}

function snapshotOf(receipt) {
  try {
    return readSnapshot(receipt.signed_snapshot);
  } catch (error) {
    if (error instanceof Failed) return null; // the checks say why
    throw error;
  }
}

function fact(term, value, note) {
  return html("div", html("dt", term), html("dd", value, note && html("p.muted.small", note)));
}

function signerFact({ oev }) {
  const note = "Anyone can make a key. Compare this one with the key that you expect.";
  return fact("Signer", html("code", named(oev.signer_identity)), note);
}

function sessionFacts({ project, id, end, final, backfilled, model, version }) {
  const extent = [
    !final && "Partial: the session may have gone on after this snapshot.",
    backfilled && "Backfilled: signed later, from a saved transcript.",
  ];
  return [
    fact("Project", html("strong", named(project))),
    fact("Session", named(id), extent.filter(Boolean).join(" ") || null),
    (model || version) &&
      fact("Agent", [named(model ?? ""), version && [model ? ", version " : "Version ", named(version)]]),
    fact("Time", moment(end), "As claimed by the signer. Only an anchor’s time comes from anyone else."),
  ];
}

function behavior(s) {
  const changes = s.total_edits + s.total_writes;
  const searches = counted(s.total_greps, "search", "searches");
  const item = (value, title, words) =>
    html("li", html("strong", value), html("h3", title), html("p.muted.small", words));
  const ofChanges = (count) => `${whole(count)} of ${counted(changes, "change")}`;
  return [
    item(
      decimal(s.read_edit_ratio),
      "reads for each edit",
      `It made ${counted(s.total_reads, "read")}, ${searches} and ${counted(s.total_edits, "edit")}.`,
    ),
    item(
      percent(s.blind_edit_rate),
      "blind edits",
      `${ofChanges(s.edits_without_prior_read)} touched a file that it had not read.`,
    ),
    item(
      whole(s.total_interrupts),
      s.total_interrupts === 1 ? "interrupt" : "interrupts",
      `How often someone stopped it: ${decimal(s.interrupt_rate_per_1k)} for each 1,000 tool calls.`,
    ),
    item(
      percent(s.write_pct_of_mutations),
      "whole-file writes",
      `${ofChanges(s.total_writes)} wrote a file from scratch.`,
    ),
    item(
      percent(s.thrash_rate),
      "of files reworked",
      `It changed ${counted(s.files_edited_3plus_times, "file")} three times or more.`,
    ),
    item(whole(s.total_tool_calls), "tool calls", `Over ${duration(s.session_duration_seconds)}.`),
  ];
}

function driftNote({ state, alerts }) {
  return html(
    "div.drift-note",
    html("p", "The signer’s verdict against its own baseline: ", badge(state)),
    alerts.map((alert) => html("p.muted", named(`${alertHeadline(alert)}.`))),
  );
}

// What a receipt says: who signed it and when, and its snapshot's rates or its record's act in plain words.

import { badge } from "../../charts/badge.js";
import { html, named } from "../../charts/dom.js";
import { describeShift } from "../../charts/findings.js";
import { counted, duration, moment, whole } from "../../charts/format.js";
import { RATES, parts, pooled } from "../../charts/rates.js";
import { toSession } from "../../charts/sessions.js";
import { Failed } from "../verifier/outcome.js";
import { readSigned, signedText } from "../verifier/signed.js";
import { snapshotNotes } from "./notes.js";
import { describeRecord } from "./record.js";

export function notesCard({ receipt, standings }) {
  const { snapshot } = contentOf(receipt);
  const confirmed = receipt.anchors.filter((_, index) => standings[index] === "same");
  const anchoredAt = Math.min(...confirmed.map((anchor) => anchor.block_time ?? Infinity));
  const notes = (snapshot ? snapshotNotes(snapshot, anchoredAt) : []).map((note) => html("li", note));
  return (
    notes.length > 0 &&
    html("section.notes.callout.wary.whole", html("h2", "Signed, but doubtful"), html("ul", notes))
  );
}

export function statementCards(receipt, checks) {
  const signed = checks.every(
    ({ name, status }) => status === "passed" || !["content_hash", "signature"].includes(name),
  );
  const { snapshot, record } = contentOf(receipt);
  const session = snapshot && toSession(snapshot);
  const [title, aside] =
    "signed_record" in receipt
      ? ["What it records", "This page checks no team’s rules"]
      : ["How the agent behaved", "As counted by the signer"];
  return [
    html(
      "section.card",
      html("div.card-head", html("h2", signed ? "Who signed what" : "What the receipt claims")),
      html("dl.facts", signerFact(receipt), session && sessionFacts(session), record && recordFacts(record)),
    ),
    html(
      "section.card",
      html("div.card-head", html("h2", title), html("span.muted.small", aside)),
      session && [
        html(
          "ul.behavior",
          RATES.map((rate) => rateItem(rate, session)),
        ),
        session.state && driftNote(session),
      ],
      record && describeRecord(record),
      html("details.exact", html("summary", "The exact text"), html("pre", signedText(receipt))),
    ),
  ];
}

function contentOf(receipt) {
  try {
    return readSigned(receipt);
  } catch (error) {
    if (error instanceof Failed) return {}; // the checks say why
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

function recordFacts({ kind, team, audience }) {
  return [
    fact("Record", html("strong", kind)),
    team && fact("Team", html("code", team)),
    fact("For", named(audience), "The service that the signer meant it for."),
  ];
}

function sessionFacts(session) {
  const { project, id, end, final, backfilled, partlyRead, agent, model, version, snapshot: s } = session;
  const extent = [
    !final && "Partial: the session may have gone on after this snapshot.",
    backfilled && "Signed later, from a saved transcript.",
    partlyRead && "Its transcript could only partly be read, so the counts are too low.",
  ];
  const names = [agent, model, version && `version ${version}`].filter(Boolean);
  const calls = [
    counted(s.total_reads, "read"),
    counted(s.total_greps, "search", "searches"),
    counted(s.total_edits, "edit"),
    counted(s.total_writes, "whole-file write"),
  ];
  return [
    fact("Project", html("strong", named(project))),
    fact("Session", named(id), extent.filter(Boolean).join(" ") || null),
    names.length > 0 &&
      fact(
        "Agent",
        names.map((name, index) => [index ? ", " : "", named(name)]),
      ),
    fact(
      "Work",
      `${counted(s.total_tool_calls, "tool call")} over ${duration(s.session_duration_seconds)}`,
      `${calls.join(", ")}.`,
    ),
    fact("Time", moment(end), "As claimed by the signer. Only an anchor’s time comes from anyone else."),
  ];
}

function rateItem(rate, session) {
  const [counts, value] = [parts(rate, session), pooled(rate, [session])];
  const basis = () =>
    rate.geometric
      ? `In ${rate.unit}, over ${counted(counts[1], "message")}.`
      : html("span.unbroken", `${whole(counts[0])} ÷ ${whole(counts[1])}.`);
  const unknown = counts ? "Nothing to divide by." : "Unknown: the snapshot does not report it.";
  return html(
    "li",
    { "data-rate": rate.name },
    html("strong", rate.format(value)),
    html("h3", rate.title),
    html("p.muted.small", `${rate.meaning}. `, value === null ? unknown : basis()),
  );
}

function driftNote({ state, alerts, notices, projectVerdict: later }) {
  const line = (kind) => (alert) =>
    html("p.muted", `${kind}: `, named(alert.signals.map(describeShift).join("; ")), ".");
  return html(
    "div.drift-note",
    html("p", "The signer’s verdict against its own baseline: ", badge(state, notices)),
    alerts.map(line("Alert")),
    notices.map(line("Notice")),
    later && html("p", "Its later verdict on the whole project: ", badge(later.state, later.notices)),
  );
}

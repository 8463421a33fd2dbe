// What a receipt says: who signed it and when, and its snapshot's rates or its record's act in plain words.

import { badge } from "../../charts/badge.js";
import { cardHead, html, named, namedList } from "../../charts/dom.js";
import { describeShift } from "../../charts/findings.js";
import { counted, duration, moment, whole } from "../../charts/format.js";
import { RATES, parts, pooled } from "../../charts/rates.js";
import { Failed } from "../verifier/outcome.js";
import { readSigned, signedText } from "../verifier/signed.js";
import { snapshotNotes } from "./notes.js";
import { describeRecord } from "./record.js";

// Only 18 fields of a snapshot have a fixed type, so all others are read with care.
const words = (value) => (typeof value === "string" && value ? value : null);
const listed = (value) => (Array.isArray(value) ? value.filter(Boolean) : []);
const isShift = ({ metric, before, after }) =>
  words(metric) && [before, after].every((value) => Number.isFinite(value) && value >= 0);

export function notesCard({ receipt, standings }) {
  const { snapshot } = contentOf(receipt);
  const confirmed = receipt.anchors.filter((_, index) => standings[index] === "same");
  const anchoredAt = Math.min(...confirmed.map((anchor) => anchor.block_time ?? Infinity));
  const notes = (snapshot ? snapshotNotes(snapshot, anchoredAt) : []).map((note) => html("li", note));
  return notes.length > 0 && doubtful(html("ul", notes));
}

export const doubtful = (body) =>
  html("section.notes.callout.wary.whole", html("h2", "Signed, but doubtful"), body);

export function statementCards(receipt, checks) {
  const signed = checks.every(
    ({ name, status }) => status === "passed" || !["content_hash", "signature"].includes(name),
  );
  const { snapshot, record } = contentOf(receipt);
  const [title, aside] =
    "signed_record" in receipt
      ? ["What it records", "This page checks no team’s rules"]
      : ["How the agent behaved", "As counted by the signer"];
  return [
    html(
      "section.card",
      cardHead(signed ? "Who signed what" : "What the receipt claims"),
      html(
        "dl.facts",
        signerFact(receipt),
        snapshot && sessionFacts(snapshot),
        record && recordFacts(record),
      ),
    ),
    html(
      "section.card",
      cardHead(title, aside),
      snapshot && [
        html(
          "ul.behavior",
          RATES.map((rate) => rateItem(rate, { snapshot })),
        ),
        driftNote(snapshot.drift),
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

function sessionFacts(s) {
  const [agent, model, version] = ["name", "model", "version"].map((field) => words(s.agent?.[field]));
  const extent = [
    s.final !== true && "Partial: the session may have gone on after this snapshot.",
    s.backfilled === true && "Signed later, from a saved transcript.",
    s.partly_read === true && "Its transcript could only partly be read, so the counts are too low.",
  ];
  const names = [agent, model, version && `version ${version}`].filter(Boolean);
  const calls = [
    counted(s.total_reads, "read"),
    counted(s.total_greps, "search", "searches"),
    counted(s.total_edits, "edit"),
    counted(s.total_writes, "whole-file write"),
  ];
  return [
    fact("Project", html("strong", named(s.project_id))),
    fact("Session", named(s.session_id), extent.filter(Boolean).join(" ") || null),
    names.length > 0 && fact("Agent", namedList(names)),
    fact(
      "Work",
      `${counted(s.total_tool_calls, "tool call")} over ${duration(s.session_duration_seconds)}`,
      `${calls.join(", ")}.`,
    ),
    fact(
      "Time",
      moment(s.timestamp),
      "As claimed by the signer. Only an anchor’s time comes from anyone else.",
    ),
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

function driftNote(drift) {
  const signedBadge = (verdict) =>
    ["learning", "steady", "drifting"].includes(verdict?.state) &&
    badge({ state: verdict.state, noticed: listed(verdict.notices).length > 0 });
  const line = (kind) => (alert) => {
    const shifts = [alert, ...listed(alert.signals).filter(({ metric }) => metric !== alert.metric)];
    const told = shifts.filter(isShift).map((shift) => describeShift({ ...shift, name: shift.metric }));
    return isShift(alert) ? html("p.muted", `${kind}: `, named(told.join("; ")), ".") : null;
  };
  const [own, later] = [drift, drift?.project].map(signedBadge);
  return (
    own &&
    html(
      "div.drift-note",
      html("p", "The signer’s verdict against its own baseline: ", own),
      listed(drift.alerts).map(line("Alert")),
      listed(drift.notices).map(line("Notice")),
      later && html("p", "Its later verdict on the whole project: ", later),
    )
  );
}

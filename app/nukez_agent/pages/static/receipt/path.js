// The way from a snapshot to a transaction, each step marked by the checks that bear on it.

import { cardHead, html, named } from "../../charts/dom.js";
import { abridged, counted, moment, whole } from "../../charts/format.js";
import { statusIcon, worstOf } from "../../charts/verdict.js";
import { describeChain, transactionLink } from "../chains.js";
import { toHex } from "../verifier/bytes.js";
import { readCheckpoint } from "../verifier/checkpoint.js";
import { Failed } from "../verifier/outcome.js";

export function pathCard({ receipt, checks, chains, file, standings }) {
  const { oev, log, anchors } = receipt;
  const step = (title, names, ...body) => {
    const statuses = checks.filter(({ name }) => names.includes(name)).map(({ status }) => status);
    return html("li", statusIcon(worstOf(statuses)), html("h3", title), html("div.step", body));
  };
  const signed = "signed_record" in receipt ? "Record" : "Snapshot";
  const tree = anchors[0] ? { size: anchors[0].tree_size, root: anchors[0].root } : headOf(log);
  const proofs = ["checkpoint", "inclusion", "consistency"];
  if (checks.some(({ name, status }) => name === "anchor" && status === "failed")) proofs.push("anchor");

  return html(
    "section.card.whole",
    cardHead(`From ${signed.toLowerCase()} to chain`),
    html(
      "ol.path",
      step(
        signed,
        ["content_hash", "signature"],
        hash(oev.content_hash),
        note("Hashed and signed before it was sent."),
      ),
      step(
        "Log entry",
        ["receipt_id", "inclusion"],
        html("code", `index ${whole(log.index)}`),
        note("One leaf of the service’s append-only merkle tree."),
      ),
      step(
        "Root",
        proofs,
        tree && [
          hash(tree.root),
          note(`One hash that commits to ${counted(tree.size, "entry", "entries")}.`),
        ],
      ),
      step(
        "Transaction",
        ["anchor", "service_copy"],
        anchors.length
          ? anchors.map((anchor, index) => transaction(anchor, chains, standings[index]))
          : pending(file),
      ),
    ),
  );
}

const hash = (hex) => html("code", { title: hex }, named(abridged(hex, 8)));
const note = (...words) => html("p.muted.small", words);

function headOf(log) {
  try {
    const { size, root } = readCheckpoint(log.checkpoint);
    return { size, root: toHex(root) };
  } catch (error) {
    if (error instanceof Failed) return null;
    throw error;
  }
}

function pending(file) {
  return html("div.pending", file ? "None in this file" : [html("i.spinner"), "Waiting for the next anchor"]);
}

/** `standing` is how the anchor compares with the service's own. What only a file claims is not shown. */
function transaction(anchor, advertised, standing) {
  const chain = describeChain(anchor.chain, advertised);
  if (standing === "different") {
    const words = ": the service reports no anchor with this transaction, block and time.";
    return html("div.anchor", html("p.small.alerted", named(chain.name), words));
  }
  const time = anchor.block_time === null ? "" : `, ${moment(anchor.block_time)}`;
  const claim =
    standing === "same"
      ? ["The service reports ", named(chain.name), `, block ${whole(anchor.block)}${time}. `]
      : ["Only the file says that this transaction is on ", named(chain.name), ", or when. "];
  return html(
    "div.anchor",
    transactionLink(anchor.transaction, chain),
    note(html("strong.unchecked", "Not checked. "), claim, chain.caveat),
  );
}

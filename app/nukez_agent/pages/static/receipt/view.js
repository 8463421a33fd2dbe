// The receipt page, once the checks are done.

import { html, named, pageHead } from "../../charts/dom.js";
import { checksCard } from "../../charts/verdict.js";
import { stateCard } from "../parts.js";
import { independentCard } from "./command.js";
import { pathCard } from "./path.js";
import { notesCard, statementCards } from "./statement.js";
import { verdictBanner } from "./verdict.js";

export function receiptView(examined) {
  const { receipt, checks, file } = examined;
  const failed = checks.some(({ name, status }) => status === "failed" && name !== "service_copy");
  return html(
    failed ? "div.receipt.refuted" : "div.receipt",
    pageHead(
      file ? "Saved receipt" : "Receipt",
      html("p.muted", file && [named(file.name), " · "], html("code.bare", named(receipt.receipt_id))),
      html("button.button", { "data-key": "download", onclick: () => download(examined) }, "Download receipt"),
    ),
    verdictBanner(examined),
    !failed && notesCard(examined),
    html("div.column", statementCards(receipt, checks)),
    html("div.column", checksCard("Checks in your browser", checks), independentCard(examined)),
    pathCard(examined),
  );
}

export function notAReceipt(subject, error) {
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

function download({ json, askedId, file }) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  html("a", { href, download: file?.name ?? `${askedId}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

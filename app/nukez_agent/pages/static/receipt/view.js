// The receipt page, once the checks are done.

import { html, named } from "../../charts/dom.js";
import { statusIcon } from "../parts.js";
import { independentCard } from "./command.js";
import { pathCard } from "./path.js";
import { notesCard, statementCards } from "./statement.js";
import { CHECK_TITLES, verdictBanner } from "./verdict.js";

const STATUS_WORDS = { passed: "Passed", failed: "Failed", not_checked: "Not checked" };

export function receiptView(examined) {
  const { receipt, checks, file } = examined;
  const failed = checks.some(({ name, status }) => status === "failed" && name !== "service_copy");
  return html(
    failed ? "div.receipt.refuted" : "div.receipt",
    html(
      "header.page-head",
      html(
        "div",
        html("h1", file ? "Saved receipt" : "Receipt"),
        html("p.muted", file && [named(file.name), " · "], html("code.bare", named(receipt.receipt_id))),
      ),
      html(
        "button.button",
        { "data-key": "download", onclick: () => download(examined) },
        "Download receipt",
      ),
    ),
    verdictBanner(examined),
    !failed && notesCard(examined),
    html("div.column", statementCards(receipt, checks)),
    html("div.column", checksCard(checks), independentCard(examined)),
    pathCard(examined),
  );
}

function checksCard(checks) {
  const row = ({ name, status, detail }) =>
    html(
      "li",
      { "data-check": name, "data-status": status },
      statusIcon(status),
      html("strong", CHECK_TITLES[name]),
      html("span.status.small", STATUS_WORDS[status]),
      html("p.muted.small", detail),
    );
  return html(
    "section.card",
    html("div.card-head", html("h2", "Checks in your browser")),
    html("ul.checks", checks.map(row)),
  );
}

function download({ json, askedId, file }) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  html("a", { href, download: file?.name ?? `${askedId}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Saved receipts and evidence files, each with a verdict of its own. None is uploaded.

import { fill, html, named } from "../../charts/dom.js";
import { counted, whole } from "../../charts/format.js";
import { banner, statusIcon, worstOf } from "../../charts/verdict.js";
import { stateCard } from "../parts.js";
import { ServiceError } from "../service.js";
import { isEvidence } from "../verifier/evidence/file.js";
import { NotEvidence } from "../verifier/evidence/reading.js";
import { NotAReceipt, readJson } from "../verifier/shape.js";
import { evidenceView } from "./evidence.js";
import { examine } from "./examine.js";
import { notAReceipt, receiptView } from "./view.js";

const MAX_FILE_BYTES = 64 << 20; // the largest evidence file, as for `nukez verify`

/** It draws in an element of its own, so that a slow file can't cover one that was dropped later. */
export async function showFiles(view, files) {
  const progress = html("span", "Checking…");
  const slot = html("div", html("p.loading", { role: "status" }, html("i.spinner"), progress));
  fill(view, slot); // at once, or the verdict on the receipt before would pass for this one's
  const views = [];
  for (const file of files) {
    const tell = (done, all) => fill(progress, named(file.name), `: ${whole(done)} of ${whole(all)} checked…`);
    views.push(await fileView(file, tell));
  }
  fill(slot, files.length > 1 ? severalView(files, views) : views[0]);
  if (slot.isConnected) scrollTo(0, 0);
}

async function fileView(file, tell) {
  try {
    const json = await readText(file);
    return await (isEvidence(readJson(json)) ? evidenceView(json, file, tell) : receiptOf(json, file));
  } catch (error) {
    if (error instanceof NotAReceipt) return notAReceipt("That file", error);
    if (error instanceof NotEvidence) {
      const why = html("p", `Nothing was checked, because ${error.message}.`);
      return stateCard("That evidence file cannot be read", why);
    }
    if (!(error instanceof ServiceError)) throw error;
    const retry = html("p", "Its keys are needed for the checks. Choose the file again in a moment.");
    return stateCard("The service is not answering", retry);
  }
}

const receiptOf = async (json, file) => receiptView(await examine(json, { file }));

/** FileReader follows a byte-order mark, and Windows PowerShell saves a command's output as UTF-16. */
function readText(file) {
  if (file.size > MAX_FILE_BYTES) throw new NotAReceipt("it is far too large");
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new NotAReceipt("it could not be read"));
    reader.readAsText(file);
  });
}

function severalView(files, views) {
  const statuses = views.map((view) => view.querySelector(".verdict")?.dataset.status ?? "not_checked");
  const row = (view, index) =>
    html(
      "details.card.file",
      html(
        "summary",
        { "data-status": statuses[index] },
        statusIcon(statuses[index]),
        html("strong", named(files[index].name)),
        html("span.status", view.querySelector(".verdict h2, .state > h1").textContent),
      ),
      view,
    );
  const worst = worstOf(statuses);
  const some = `${whole(statuses.filter((status) => status === worst).length)} of ${counted(files.length, "file")}`;
  const title = {
    failed: `${some} failed a check`,
    not_checked: `${some} could not be fully checked`,
    passed: `${some} are signed and in the log. Their times are not checked.`,
  }[worst];
  return html("div.column", banner(worst, title, html("p", "Open a row for that file’s checks.")), views.map(row));
}

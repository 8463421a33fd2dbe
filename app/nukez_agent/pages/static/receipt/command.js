// The command that checks a receipt or an evidence file without trusting this page.

import { copyable } from "../../charts/copyable.js";
import { fill, html } from "../../charts/dom.js";
import { shellWord } from "../../charts/format.js";
import { installAdvice, inputForm } from "../parts.js";
import { SERVICE_URL, receiptUrl } from "../service.js";

export function independentCard({ askedId, file, foreign }) {
  return html(
    "section.card.pad.independent",
    html("h2", foreign ? "Check it at its own service" : "Check it without trusting this page"),
    !foreign &&
      html(
        "p.muted",
        "This page’s script, and the log key that it trusts, come from the operator of this service. ",
        "For an independent check, which also asks the chain, run:",
      ),
    file ? fileCommand(file, foreign) : command(receiptUrl(askedId)),
    installAdvice(),
  );
}

/** With this service's address, the command would call another log's receipt a forgery. So that is asked for. */
export function fileCommand({ name }, foreign) {
  const path = name.startsWith("-") ? `./${name}` : name;
  if (!foreign) return command(path, "--url", SERVICE_URL);
  const slot = html("div");
  const form = inputForm({ label: "Address of its service", action: "Show command" }, (text) => {
    if (!/^https?:\/\/\S+$/i.test(text)) return "An address starts with https:// or http://.";
    fill(slot, command(path, "--url", text.replace(/\/(r\/.*)?$/, "")));
  });
  const advice = "Ask whoever gave you the file which service keeps that log. Drop the file on that ";
  return [html("p.muted", advice, "service’s Verify page, or get the command for it here."), form, slot];
}

function command(...words) {
  return html("div.command", copyable(`nukez verify ${words.map(shellWord).join(" ")}`));
}

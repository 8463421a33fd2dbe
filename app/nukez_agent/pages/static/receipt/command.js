// The command that checks a receipt or an evidence file without trusting this page.

import { copyable } from "../../charts/copyable.js";
import { fill, html } from "../../charts/dom.js";
import { shellWord } from "../../charts/format.js";
import { clientSpec, inputForm } from "../parts.js";
import { SERVICE_URL, receiptUrl } from "../service.js";

export function independentCard({ askedId, file, foreign, source }) {
  return html(
    "section.card.pad.stack.independent",
    html("h2", foreign ? "Check it at its own service" : "Check it without trusting this page"),
    !foreign &&
      html(
        "p.muted",
        "This page’s script, and the log key that it trusts, come from the operator of this service. ",
        "For an independent check, which also asks the chain, run:",
      ),
    file ? fileCommand({ file, foreign, source }) : command(source, receiptUrl(askedId)),
    installAdvice(source),
  );
}

/** With this service's address, the command would call another log's receipt a forgery. So that is asked for. */
export function fileCommand({ file: { name }, foreign, source }, ...options) {
  const path = name.startsWith("-") ? `./${name}` : name;
  if (!foreign) return command(source, path, "--url", SERVICE_URL, ...options);
  const slot = html("div");
  const form = inputForm({ label: "Address of its service", action: "Show command" }, (text) => {
    if (!/^https?:\/\/\S+$/i.test(text)) return "An address starts with https:// or http://.";
    fill(slot, command(source, path, "--url", text.replace(/\/(r\/.*)?$/, ""), ...options));
  });
  const advice =
    "Run the command that came with the file, which names its keys. If none came, ask the sender which " +
    "service keeps that log. Drop the file on that service’s Verify page, or get the command for it here.";
  return [html("p.muted", advice), form, slot];
}

export function installAdvice(source) {
  const advice = source
    ? "It needs only pipx and git. It fetches NukezAgent from the address that this service’s operator gives."
    : "No nukez command yet? NukezAgent is on no package registry, and this service’s operator has not said " +
      "where to get it. Ask them, or whoever sent you this, for its repository. In a clone of that, run:";
  return html("div.install.stack", html("p.muted.small", advice), !source && copyable("pipx install ./client"));
}

function command(source, ...words) {
  const runner = source ? ["pipx", "run", "--spec", clientSpec(source)] : [];
  return html("div.command", copyable([...runner, "nukez", "verify", ...words].map(shellWord).join(" ")));
}

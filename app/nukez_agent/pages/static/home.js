// /: the state of the log, its recent anchors, and how to start.

import { copyable } from "../charts/copyable.js";
import { fill, html, named } from "../charts/dom.js";
import { abridged, ago, counted, duration, moment, shellWord, whole } from "../charts/format.js";
import { tableOf } from "../charts/table.js";
import { FAMILIES, anchoringTroubles, troubleBox } from "./anchoring.js";
import { describeChain, transactionLink } from "./chains.js";
import { lookupForm } from "./lookup.js";
import { clientSpec, stat } from "./parts.js";
import { SERVICE_URL, ServiceError, getJson, getText, repeat } from "./service.js";
import { toHex } from "./verifier/bytes.js";
import { readCheckpoint } from "./verifier/checkpoint.js";

const REFRESH_SECONDS = 10;
const ANCHORS_SHOWN = 8;
const NOT_ACCEPTING = {
  kind: "lost",
  headline: "Not accepting snapshots",
  detail: "The service answers, but cannot write to its log.",
};
const NOT_ANSWERING = {
  kind: "lost",
  headline: "The service is not answering",
  detail: "This page keeps trying. What it shows may be out of date.",
};

const part = (id) => document.getElementById(id);
let shownKey;

/** Draw the log's state, and return what is wrong with it. */
async function refresh() {
  const [service, note, { anchors }, readiness] = await Promise.all([
    getJson(".well-known/nukez.json"),
    getText("v1/log/checkpoint"),
    getJson("v1/anchors", { limit: ANCHORS_SHOWN }),
    getJson("readyz").catch(() => null), // a service that can't write still has a log to show
  ]);
  fill(part("stats"), figures(readCheckpoint(note), service.chains, anchors, readiness));
  fill(part("anchors"), anchors.length ? anchorTable(anchors, service.chains) : noAnchors());
  if (shownKey !== service.log.key) fill(part("key"), copyable((shownKey = service.log.key)));
  if (!part("install").firstChild) showInstall(service.source_url);
  return readiness ? anchoringTroubles(readiness, service.chains) : [NOT_ACCEPTING];
}

function showInstall(source) {
  fill(part("install"), copyable(`pipx install ${source ? shellWord(clientSpec(source)) : "./client"}`));
  if (source) return;
  const advice = "Ask this service’s operator for NukezAgent’s repository. In a clone of it, install the client.";
  fill(part("install-advice"), advice);
}

function figures(head, advertised, anchors, readiness) {
  const active = advertised
    .filter((each) => each.active)
    .map(({ chain }) => describeChain(chain, advertised));
  const silent = (readiness?.silent_chains ?? []).map(
    (namespace) => `${FAMILIES[namespace]} is not answering.`,
  );
  const newest = anchors[0];
  const anchoredAt = newest?.block_time == null ? null : ago(newest.block_time);
  return [
    stat("Entries", whole(head.size), ["root ", html("code", abridged(toHex(head.root)))]),
    lag(head.size, readiness?.anchors),
    stat(
      "Last anchor",
      anchoredAt ?? "–",
      newest ? `covers ${counted(newest.tree_size, "entry", "entries")}` : "none yet",
    ),
    stat(
      "Anchored on",
      named(active.map(({ name }) => name).join(", ") || "–"),
      [...new Set(active.map(({ caveat }) => caveat)), ...silent].join(" "),
    ),
  ];
}

/** That of the chain which is furthest behind. */
function lag(size, chains) {
  if (!chains?.length) return stat("Anchor lag", "–", "not known");
  const waiting = size - Math.min(...chains.map((chain) => chain.tree_size));
  const seconds = Math.max(...chains.map((chain) => chain.lag_seconds));
  if (waiting <= 0) return stat("Anchor lag", "0 s", "no entry is waiting");
  const onTime = chains.every(({ pace }) => pace === "on_time");
  return stat(
    "Anchor lag",
    html(onTime ? "span" : "span.alerted", duration(seconds)),
    `${counted(waiting, "entry is", "entries are")} waiting`,
  );
}

function anchorTable(anchors, advertised) {
  const when = ({ block_time: time }) => (time === null ? "–" : html("span", { title: moment(time) }, ago(time)));
  const chainOf = ({ chain }) => describeChain(chain, advertised);
  const columns = [
    { title: "When", kind: "unbroken", cell: when },
    { title: "Chain", kind: "wide", cell: (anchor) => named(chainOf(anchor).name) },
    { title: "Transaction", kind: "unbroken", cell: (anchor) => transactionLink(anchor.transaction, chainOf(anchor)) },
    { title: "Root", kind: "wide muted", cell: ({ root }) => html("code", { title: root }, abridged(root, 4)) },
    { title: "Entries", kind: "figure", cell: (anchor) => whole(anchor.tree_size) },
  ];
  return tableOf(columns, anchors);
}

function noAnchors() {
  return html(
    "p.muted.nothing",
    "No anchors yet. The first follows the first snapshot: start with the steps on this page.",
  );
}

fill(part("lookup"), lookupForm());
for (const slot of document.querySelectorAll("[data-command]")) {
  fill(slot, copyable(slot.dataset.command.replace("URL", SERVICE_URL)));
}

repeat(async () => {
  const found = await refresh().catch((error) => {
    if (!(error instanceof ServiceError)) throw error;
    return [NOT_ANSWERING];
  });
  const { kind, headline } = found[0] ?? { kind: "good", headline: "Accepting and anchoring snapshots" };
  if (part("status").textContent !== headline) fill(part("status"), html(`i.${kind}`), headline);
  fill(part("troubles"), found.length > 0 && troubleBox(found));
}, REFRESH_SECONDS);

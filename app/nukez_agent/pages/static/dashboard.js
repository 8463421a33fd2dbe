// /dashboard: one locker, opened with a read token, or one team, opened with a team token.

import { copyable } from "../charts/copyable.js";
import { fill, html } from "../charts/dom.js";
import { missingProject } from "../charts/explorer.js";
import { openedBy, readToken, takeFragment } from "./dashboard/access.js";
import { Board, rotationNote } from "./dashboard/board.js";
import { periodBounds } from "./dashboard/period.js";
import { inputForm, stateCard, unreachable } from "./parts.js";
import { SERVICE_URL, ServiceError, getText, repeat } from "./service.js";
import { NotChecked } from "./verifier/outcome.js";

const REFRESH_SECONDS = 5;
const RESTS_PER_WAIT = 4; // so that a large, busy dashboard keeps the service at work a fifth of the time
const LONGEST_REST_SECONDS = 60;
const PROMPT_SECONDS = 2; // an answer that takes longer no longer counts as live

const main = document.getElementById("view");
let opening = 0; // counts the links opened in this tab, so that an earlier one's loop can tell that it is over

async function open() {
  const mine = ++opening;
  const { token, locker, former, view } = takeFragment();
  const grant = readToken(token);
  if (!token)
    return locked("Open your dashboard", "A locker is private, so its dashboard opens from a signed link.");
  if (!grant) return locked("This link is not whole", "Its token was cut short or changed on the way.");
  try {
    await watch(await openedBy(grant, locker), { ...grant, former }, view, () => mine === opening);
  } catch (error) {
    if (!(error instanceof NotChecked)) throw error;
    locked("A token alone is not enough here", error.message);
  }
}

/** `owner` is the id of the locker or the team. */
function watch(owner, grant, view, wanted) {
  let [stamp, asked, rest] = [null, 0, 0];
  const board = new Board(grant, view, refresh);
  const display = (element) => element.isConnected || fill(main, element);

  function show(data) {
    const chosenDays = Object.values(board.period).some(Boolean);
    if (!data.count && !data.misdated && !chosenDays)
      return display(nothingHere(grant, view.project, data.lacks_keys));
    display(board.element);
    board.show(data);
  }

  async function refresh() {
    if (!wanted()) return false;
    if (grant.expires <= Date.now() / 1000)
      return locked("This link has expired", "A link lasts a limited time.", grant);
    const [mine, began] = [++asked, performance.now()];
    const slow = setTimeout(() => board.setStatus("wary", "Waiting for the service…"), 1000 * PROMPT_SECONDS);
    try {
      const token = grant.former ? `${grant.token},${grant.former}` : grant.token;
      const query = { token, known: stamp, ...periodBounds(board.period) };
      const text = await getText(`dashboard/${owner}/data`, query); // empty if nothing has changed
      if (!wanted() || mine !== asked) return wanted();
      if (text) {
        const data = JSON.parse(text);
        stamp = data.stamp;
        show(data);
      }
      if (board.element.isConnected) board.heard();
      board.setStatus("good", "Live");
      rest = RESTS_PER_WAIT * (performance.now() - began);
    } catch (error) {
      if (!(error instanceof ServiceError || error instanceof SyntaxError)) throw error;
      if (!wanted()) return false;
      if ([401, 403].includes(error.status)) return refused(error, grant);
      stamp = null;
      if (board.element.isConnected) board.setStatus("lost", "The service is not answering. Trying again…");
      else fill(main, unreachable(error));
    } finally {
      clearTimeout(slow);
    }
  }

  return repeat(refresh, () => Math.max(REFRESH_SECONDS, Math.min(rest / 1000, LONGEST_REST_SECONDS)));
}

function refused({ code, message }, grant) {
  const [title, reason] = ["The service refused this link", `It says: ${message}.`];
  if (code !== "not_a_member") return locked(title, reason, grant);
  const advice =
    "No link made with this key will open it. An admin of the team can send you a link, or invite you.";
  fill(main, stateCard(title, html("p", reason), html("p", advice), pasteForm()));
  return false;
}

/** Show why nothing can be read. Returns false, which ends the refreshing. */
function locked(title, reason, grant = null) {
  const advice = html("p", `${reason} For a new link, run this on the machine that has the key:`);
  const command = `nukez open ${grant?.team ? "--team " : ""}--url ${SERVICE_URL}`;
  fill(main, stateCard(title, advice, copyable(command), pasteForm()));
  return false;
}

function pasteForm() {
  return inputForm(
    { label: "Or paste a token from nukez share, or a whole link", action: "Open" },
    openPasted,
  );
}

/** Returns what is wrong with the text, if anything. */
function openPasted(text) {
  const [, service, fragment] = /^<?(https?:\S*?)\/dashboard\/?#([^\s>]*)>?$/i.exec(text) ?? [];
  const given = new URLSearchParams(fragment ?? { token: text });
  if (!readToken(given.get("token")))
    return "That is not a read token, or a link that has one. Copy it whole.";
  // Sent here, another service's token could be used at that service by whoever runs this one.
  if (service && service.toLowerCase() !== SERVICE_URL.toLowerCase())
    return `That link is for ${service}. Paste it into the browser’s address bar.`;
  location.hash = given;
}

function nothingHere({ team }, project, lacksKeys) {
  const title = team ? "Nothing is shared with this team yet" : "Nothing in this locker yet";
  const [advice, command] = team
    ? ["Each member chooses which projects the team may read. This shows who shares what:", "nukez team list"]
    : [
        "This signs your agents’ past sessions, sends them here, and records new ones from then on:",
        `nukez init --url ${SERVICE_URL}`,
      ];
  return stateCard(
    title,
    project && html("p.gone", missingProject(project)),
    lacksKeys ? rotationNote() : [html("p", advice), copyable(command)],
    html("p", "Leave this page open: it fills in by itself."),
  );
}

addEventListener("hashchange", open);
open();

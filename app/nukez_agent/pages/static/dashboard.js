// /dashboard: one locker, opened with a read token, or one team, opened with a team token.

import { copyable } from "../charts/copyable.js";
import { fill, html } from "../charts/dom.js";
import { whole } from "../charts/format.js";
import { openedBy, readToken, takeFragment } from "./dashboard/access.js";
import { Board } from "./dashboard/board.js";
import { Source } from "./dashboard/source.js";
import { inputForm, stateCard, unreachable } from "./parts.js";
import { SERVICE_URL, ServiceError, repeat } from "./service.js";
import { NotChecked } from "./verifier/outcome.js";

const REFRESH_SECONDS = 5;
const PROMPT_SECONDS = 2; // an answer that takes longer no longer counts as live

const main = document.getElementById("view");
let opening = 0; // counts the links opened in this tab, so that an earlier one's loop can tell that it is over

async function open() {
  const mine = ++opening;
  const { token, locker, view } = takeFragment();
  const grant = readToken(token);
  if (!token)
    return locked("Open your dashboard", "A locker is private, so its dashboard opens from a signed link.");
  if (!grant) return locked("This link is not whole", "Its token was cut short or changed on the way.");
  try {
    await watch(new Source(await openedBy(grant, locker), token), grant, view, () => mine === opening);
  } catch (error) {
    if (!(error instanceof NotChecked)) throw error;
    locked("A token alone is not enough here", error.message);
  }
}

function watch(source, grant, view, wanted) {
  const board = new Board(source, grant, view);
  const empty = grant.team ? emptyTeam() : emptyLocker();
  const display = (element) => element.isConnected || fill(main, element);
  let slow;
  const onNews = (more) => {
    if (!wanted() || !source.sessions.size) return;
    // Only the first page and the last are drawn, since each drawing goes through all that has come so far.
    if (!more || !board.element.isConnected) {
      display(board.element);
      board.show();
    }
    if (!more) return;
    clearTimeout(slow);
    board.setStatus("busy", `Loading older sessions (${whole(source.sessions.size)} so far)`);
  };

  return repeat(async () => {
    if (!wanted()) return false;
    if (grant.expires <= Date.now() / 1000)
      return locked("This link has expired", "A link lasts a limited time.", grant);
    slow = setTimeout(() => board.setStatus("wary", "Waiting for the service…"), 1000 * PROMPT_SECONDS);
    try {
      await source.refresh(onNews);
      if (!wanted()) return false;
      if (source.sessions.size) board.tick();
      display(source.sessions.size ? board.element : empty);
      board.setStatus("good", "Live");
    } catch (error) {
      if (!(error instanceof ServiceError)) throw error;
      if (!wanted()) return false;
      if ([401, 403].includes(error.status))
        return locked("The service refused this link", `It says: ${error.message}.`, grant);
      if (source.sessions.size) board.setStatus("lost", "The service is not answering. Trying again…");
      else fill(main, unreachable(error));
    } finally {
      clearTimeout(slow);
    }
  }, REFRESH_SECONDS);
}

/** Show why nothing can be read. Returns false, which ends the refreshing. */
function locked(title, reason, grant = null) {
  const form = inputForm(
    { label: "Or paste a token from nukez share, or a whole link", action: "Open" },
    openPasted,
  );
  const advice = html("p", `${reason} For a new link, run this on the machine that has the key:`);
  const command = `nukez open ${grant?.team ? "--team " : ""}--url ${SERVICE_URL}`;
  fill(main, stateCard(title, advice, copyable(command), form));
  return false;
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

function emptyLocker() {
  return stateCard(
    "Nothing in this locker yet",
    html("p", "This signs your agents’ past sessions, sends them here, and records new ones from then on:"),
    copyable(`nukez init --url ${SERVICE_URL}`),
    html("p", "Leave this page open: it fills in by itself."),
  );
}

function emptyTeam() {
  return stateCard(
    "Nothing is shared with this team yet",
    html("p", "Each member chooses which projects the team may read. This shows who shares what:"),
    copyable("nukez team list"),
    html("p", "Leave this page open: it fills in by itself."),
  );
}

addEventListener("hashchange", open);
open();

// The token, and what is in view. Both arrive in the address's fragment, which no server sees. The token moves
// to this tab's storage, so that it shows in no shared screen or copied address. The view stays, for Back.

import { lockerId } from "../verifier/checks.js";

const STORED = "nukez.access";
const READ_GRANT = /^nukez\/read\/v1\n[!-~]+\n(?<signer>[!-~]+)\n\d+\n(?<expires>\d+)\n$/;
const TEAM_GRANT =
  /^nukez\/team-read\/v1\n[!-~]+\n(?<team>team_[0-9a-f]{32})\n(?<signer>[!-~]+)\n\d+\n(?<expires>\d+)\n$/;
const VIEW_FIELDS = ["project", "track", "range", "from", "to"];

/** What a token says of itself, or null if it is none. Only the service checks its signature. */
export function readToken(token) {
  try {
    const [, encoded] = /^([\w-]+)\.\w+$/.exec(token);
    const text = atob(encoded.replaceAll("-", "+").replaceAll("_", "/"));
    const { signer, team, expires } = (READ_GRANT.exec(text) ?? TEAM_GRANT.exec(text)).groups;
    return { token, signer, team, expires: Number(expires) };
  } catch {
    return null;
  }
}

/**
 * The `view` that the address gives, and the `token` and `locker` that it gives or gave before in this tab.
 * `former` holds the tokens of this person's earlier keys, joined by commas.
 */
export function takeFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = Object.fromEntries([...given].filter(([name]) => VIEW_FIELDS.includes(name)));
  view.range = view.range >= 1 ? Number(view.range) : undefined;
  const kept = given.has("token") ? given : new URLSearchParams(storage()?.getItem(STORED) ?? "");
  if (given.has("token")) {
    storage()?.setItem(STORED, given);
    rememberView(view);
  }
  const former = kept.get("former")?.replace(/[^\w.,-]/g, ""); // it goes into a header
  return { token: kept.get("token"), locker: kept.get("locker"), former, view };
}

export function rememberView(view) {
  const fragment = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  history.replaceState(null, "", fragment.size ? `#${fragment}` : location.pathname);
}

/** The id of what a token opens. A link names the locker too, because a page on plain http can't hash. */
export async function openedBy(grant, locker) {
  return grant.team ?? (/^locker_[0-9a-f]{32}$/.test(locker) ? locker : lockerId(grant.signer));
}

function storage() {
  try {
    return sessionStorage;
  } catch {
    return null; // the browser is set to block site data
  }
}

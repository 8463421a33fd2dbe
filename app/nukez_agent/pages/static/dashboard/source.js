// The sessions of a locker or a team, kept up to date. After the first reading, only what is new is fetched.

import { toSession } from "../../charts/sessions.js";
import { getJson, receiptUrl } from "../service.js";
import { Roster } from "./roster.js";

const FULL_PAGE = 500;
const FIRST_LOOK = 10;

export class Source {
  sessions = new Map();
  /** Null for a locker. */
  roster;
  /** When the service last answered, in Unix seconds. */
  heardAt = null;
  #path;
  #token;
  #complete = -1; // every session up to this index of the log has been read
  #snapshots = new Map(); // how many each project had at the last look

  /** `id` is a locker's or a team's. */
  constructor(id, token) {
    const isTeam = id.startsWith("team_");
    this.#path = `v1/${isTeam ? "teams" : "lockers"}/${id}`;
    this.#token = token;
    this.roster = isTeam ? new Roster((query) => this.#get("records", query)) : null;
  }

  /** Calls `onNews(more)` whenever `sessions` has changed. `more` says that older ones are still to come. */
  async refresh(onNews) {
    const rosterChanged = await this.roster?.refresh();
    if (rosterChanged) this.#complete = -1; // a record can widen or narrow what the team reads
    if (await this.#someAreGone()) this.#complete = -1;
    if (this.#complete >= 0 && (await this.#read(onNews))) return;
    this.#complete = -1;
    await this.#read(onNews);
  }

  /** Snapshots are only ever added, unless some were erased or the database was restored. */
  async #someAreGone() {
    const { projects = [] } = await this.#get("projects");
    const before = this.#snapshots;
    this.#snapshots = new Map(projects.map((project) => [project.project_id, project.snapshots]));
    return [...before].some(([project, count]) => (this.#snapshots.get(project) ?? 0) < count);
  }

  /** Read from the newest back to what is known. Returns false if that is not what was read before. */
  async #read(onNews) {
    const afresh = this.#complete < 0;
    let [cursor, newest] = [null, this.#complete];
    do {
      const limit = cursor || afresh ? FULL_PAGE : FIRST_LOOK;
      const page = await this.#get("snapshots", { latest: true, limit, cursor });
      const listed = page.receipts.map((receipt) => this.#toSession(receipt));
      const fresh = listed.filter(({ index }) => index > this.#complete);
      if (afresh && !cursor) this.sessions.clear();
      for (const session of fresh) this.sessions.set(session.key, session);
      newest = Math.max(newest, ...fresh.map(({ index }) => index));
      cursor = fresh.length === listed.length ? page.next_cursor : null;
      if (!afresh && !cursor && !this.#agrees(listed, page.next_cursor)) return false;
      if (fresh.length || afresh) onNews(Boolean(cursor));
    } while (cursor);
    this.#complete = newest;
    return true;
  }

  /** Whether a page's old sessions are those held for that stretch of the log. In another log they are not. */
  #agrees(listed, hasMore) {
    const from = hasMore ? listed.at(-1).index : 0;
    const links = (sessions) =>
      sessions.filter(({ index }) => index >= from && index <= this.#complete).map(({ href }) => href);
    return String(links(listed).sort()) === String(links([...this.sessions.values()]).sort());
  }

  #toSession({ signed_snapshot: text, receipt_id: id, oev, log }) {
    const signer = this.roster ? oev.signer_identity : "";
    const member = this.roster?.memberOf(signer);
    return toSession(JSON.parse(text), { index: log.index, href: receiptUrl(id), signer, member });
  }

  async #get(listing, query) {
    const answer = await getJson(`${this.#path}/${listing}`, { token: this.#token, ...query });
    this.heardAt = Date.now() / 1000;
    return answer;
  }
}

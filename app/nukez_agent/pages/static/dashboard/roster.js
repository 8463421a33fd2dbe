// A team's name and its members' names, from its records as the service gives them. Nothing is verified here.

import { abridged } from "../../charts/format.js";
import { RECORD_PREFIX } from "../verifier/record.js";

const PAGE_SIZE = 500;

export class Roster {
  name = "";
  /** Each key that ever joined, with its `member`, its `role` and whether it was `removed`. */
  places = new Map();
  #list;
  #newest;
  #lastPage = null; // the cursor of the page that held the newest record

  /** `list(query)` fetches a page of the team's records. */
  constructor(list) {
    this.#list = list;
  }

  memberOf(signer) {
    return this.places.get(signer)?.member ?? abridged(signer);
  }

  /** Returns whether the records have changed. */
  async refresh() {
    const last = await this.#list({ limit: PAGE_SIZE, cursor: this.#lastPage });
    if (!last.next_cursor && last.receipts.at(-1)?.receipt_id === this.#newest) return false;
    const pages = this.#lastPage ? [await this.#list({ limit: PAGE_SIZE })] : [last];
    while (pages.at(-1).next_cursor) {
      pages.push(await this.#list({ limit: PAGE_SIZE, cursor: pages.at(-1).next_cursor }));
    }
    const receipts = pages.flatMap((page) => page.receipts);
    this.#replay(receipts);
    [this.#newest, this.#lastPage] = [receipts.at(-1)?.receipt_id, pages.at(-2)?.next_cursor ?? null];
    return true;
  }

  #replay(receipts) {
    const invites = new Map();
    this.places.clear();
    for (const { signed_record: text, oev } of receipts) {
      const { kind, name, member, role, key, invite } = JSON.parse(text.slice(RECORD_PREFIX.length));
      if (kind === "found") {
        this.name = name;
        this.places.set(oev.signer_identity, { member, role: "admin" });
      } else if (kind === "invite") {
        invites.set(key, { member, role });
      } else if (kind === "join") {
        this.places.set(oev.signer_identity, { ...invites.get(invite) });
      } else if (kind === "remove" && this.places.has(key)) {
        this.places.get(key).removed = true;
      }
    }
  }
}

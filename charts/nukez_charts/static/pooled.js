// Sessions pooled by model or by version, and the command that tells a real difference from noise.

import { copyable } from "./copyable.js";
import { html, named } from "./dom.js";
import { abridged, counted, period, shellWord, whole } from "./format.js";
import { chartedRates } from "./rates.js";
import { Table, rateColumns } from "./table.js";

const ENOUGH_SESSIONS = 20; // what `nukez compare` needs on each side
const SMALL_ROWS_SHOWN = 3;

const isSmall = ({ sessions }) => sessions.length < ENOUGH_SESSIONS;

export class PooledTable {
  #field;
  #table;
  #unfolded = false;
  #pair = [];

  /** `field` is "model" or "version". */
  constructor(field) {
    this.#field = field;
    this.#table = new Table(`by-${field}`);
    this.element = this.#table.element;
  }

  /** `command(a, b)` gives the words of `nukez compare` for two selectors. Without it, none is shown. */
  show(sessions, command) {
    const field = this.#field;
    const known = sessions.filter(
      (session) => session[field] && !(field === "model" && session.severalModels),
    );
    const rows = [...Map.groupBy(known, (session) => session[field])]
      .map(([name, members]) => ({ name, sessions: members }))
      .reverse();
    if (field === "version") rows.sort((a, b) => b.name.localeCompare(a.name, "en", { numeric: true }));
    if (rows.length < 2) return this.#table.show({ columns: [], items: [] });

    const redraw = () => this.show(sessions, command);
    const small = rows.filter(isSmall);
    const folded = !this.#unfolded && small.length > SMALL_ROWS_SHOWN;
    const unfold = () => {
      this.#unfolded = true;
      redraw();
    };
    const label = (row) => [named(row.name), isSmall(row) && html("span.too-few.small", " (too few)")];
    const used = ({ sessions }) => period(sessions[0].start, sessions.at(-1).start);
    this.#table.show({
      title: `By ${field}`,
      note: small.length > 0 && `Under ${ENOUGH_SESSIONS} sessions, a difference is mostly noise`,
      items: folded ? rows.filter((row) => !isSmall(row)) : rows,
      rowKind: (row) => (isSmall(row) ? "muted" : null),
      columns: [
        { title: field === "model" ? "Model" : "Version", kind: "subject", cell: label },
        { title: "Used", kind: "muted dates", cell: used },
        { title: "Sessions", kind: "figure", cell: (row) => whole(row.sessions.length) },
        ...rateColumns(chartedRates(sessions), (row) => row.sessions),
      ],
      footer: [
        folded &&
          html(
            "button.more",
            { onclick: unfold },
            `Show ${counted(small.length, field)} with too few sessions`,
          ),
        command && this.#comparer(rows, command, redraw),
      ],
    });
  }

  reset() {
    this.#table.reset();
    [this.#unfolded, this.#pair] = [false, []];
  }

  #comparer(rows, command, redraw) {
    const field = this.#field;
    const pair = this.#suggested(rows).map(
      (row, side) => rows.find(({ name }) => name === this.#pair[side]) ?? row,
    );
    const picker = (side) => {
      const onchange = ({ target }) => {
        this.#pair = pair.map(({ name }) => name).with(side, target.value);
        redraw();
      };
      const label = `${side ? "Second" : "First"} ${field}`;
      const option = (row) =>
        html("option", { value: row.name, selected: row === pair[side] ? "" : null }, abridged(row.name, 15));
      return html("select", { "aria-label": label, "data-key": label, onchange }, rows.map(option));
    };
    // Few versions last for enough sessions. Then all up to the older are compared with all from the newer.
    const [older, newer] = pair.toSorted((a, b) => rows.indexOf(b) - rows.indexOf(a));
    const ranges = field === "version" && pair.some(isSmall);
    const values = ranges ? [`..${older.name}`, `${newer.name}..`] : pair.map(({ name }) => name);
    const words = command(...values.map((value) => `${field}=${value}`));
    return html(
      "div.comparer",
      html(
        "p",
        "Does ",
        picker(0),
        " really differ from ",
        picker(1),
        "?",
        ranges && html("span.muted", " Earlier and later versions are added, to have enough sessions."),
      ),
      older === newer
        ? html("p.muted", `Choose two different ${field}s.`)
        : copyable(words.map(shellWord).join(" ")),
    );
  }

  /** The older and the newer row to offer first. `rows` has the newest first. */
  #suggested(rows) {
    const large = rows.filter((row) => !isSmall(row));
    if (large.length > 1) return [large[1], large[0]];
    if (this.#field === "model") {
      const largest = rows.toSorted((a, b) => b.sessions.length - a.sessions.length).slice(0, 2);
      return rows.filter((row) => largest.includes(row)).reverse();
    }
    let left = rows.reduce((sum, row) => sum + row.sessions.length, 0) / 2;
    const middle = Math.min(
      rows.length - 2,
      rows.findIndex((row) => (left -= row.sessions.length) <= 0),
    );
    return [rows[middle + 1], rows[middle]];
  }
}

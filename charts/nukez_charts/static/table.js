// A card with a table that starts short. On a narrow screen each row becomes a block of labelled figures.

import { fill, html } from "./dom.js";
import { whole } from "./format.js";

const FIRST_ROWS = 8;
const MORE_ROWS = 50;

export class Table {
  element;
  #limit = FIRST_ROWS;

  /** `name` is the card's class. */
  constructor(name) {
    this.element = html(`section.card.listing.${name}`);
  }

  show(contents) {
    const { title, note, columns, items, rowKind } = contents;
    const left = items.length - this.#limit;
    const onclick = () => {
      this.#limit += MORE_ROWS;
      this.show(contents);
    };
    this.element.hidden = !items.length;
    fill(
      this.element,
      html("div.card-head", html("h3", title), note && html("span.muted.small", note)),
      items.length > 0 && tableOf(columns, items.slice(0, this.#limit), rowKind),
      left > 0 && html("button.more", { "data-key": "more", onclick }, `Show more (${whole(left)} left)`),
    );
  }

  /** Go back to how it starts, for another project. */
  reset() {
    this.#limit = FIRST_ROWS;
  }
}

/** A column is `{ title, cell, kind }`. `kind` gives its classes, and `rowKind(item)` a row's. */
export function tableOf(columns, items, rowKind = () => null) {
  const row = (item) =>
    html(
      "tr",
      { class: rowKind(item) },
      columns.map(({ title, cell, kind }) => html("td", { class: kind, "data-label": title }, cell(item))),
    );
  const heads = columns.map(({ title, kind }) => html("th", { scope: "col", class: kind }, title));
  return html("table", html("thead", html("tr", heads)), html("tbody", items.map(row)));
}

// The API's descriptions. Of Markdown they use only `code`, fenced blocks, flat lists and one level of heading.

import { html } from "../../charts/dom.js";

const ITEM = /^(?:-|\d+\.) /m;

export function prose(text = "") {
  return text.split(/^```\n?/m).map((part, index) => {
    if (index % 2) return html("pre", { tabindex: 0 }, part);
    return part.split(/\n\s*\n/).map((block) => paragraph(block.trim()));
  });
}

/** A description's `introduction`, and its `sections`, each with its `title`, `id` and `body`. */
export function splitSections(text) {
  const [introduction, ...rest] = text.split(/^## /m);
  const sections = rest.map((section) => {
    const [title] = section.split("\n");
    return { title, id: title.toLowerCase().replaceAll(" ", "-"), body: section.slice(title.length) };
  });
  return { introduction, sections };
}

function paragraph(block) {
  if (block.search(ITEM) !== 0) return block && html("p", inline(block));
  const items = block.split(ITEM).slice(1);
  return html(
    block.startsWith("-") ? "ul" : "ol",
    items.map((item) => html("li", inline(item))),
  );
}

function inline(text) {
  return text.split("`").map((piece, index) => (index % 2 ? html("code", piece) : piece));
}

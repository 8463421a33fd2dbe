// Building elements. A string only ever becomes a text node or an attribute's value, never markup.

const SVG = "http://www.w3.org/2000/svg";

/** `html("a.button.quiet", { href, onclick }, "text")`. The attributes may be left out. */
export function html(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS(SVG, tag), selector, rest);
}

/** Replace an element's children. The focus stays on whatever has the same `data-key`. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** A name that someone else chose, kept from reordering the text around it. */
export function named(text) {
  return html("bdi", text);
}

export const namedList = (names) => names.map((name, index) => [index ? ", " : "", named(name)]);

/** A card's title, and perhaps a note beside it. */
export const cardHead = (title, note) =>
  html("div.card-head", html("h2", title), note && html("span.muted.small", note));

/** A page's title with the `lines` under it, and perhaps something `beside` them. */
export const pageHead = (title, lines, beside) =>
  html("header.page-head", html("div", html("h1", title), lines), beside);

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(rest));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

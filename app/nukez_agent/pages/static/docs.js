// /docs: the OpenAPI document, for reading.

import { fill, html } from "../charts/dom.js";
import { methodLabel, operationSection } from "./docs/operations.js";
import { prose, splitSections } from "./docs/prose.js";
import { schemaSection } from "./docs/schemas.js";
import { unreachable } from "./parts.js";
import { ServiceError, getText, repeat } from "./service.js";

const RETRY_SECONDS = 5;

function reference({ info, paths, components }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  const groups = [...Map.groupBy(operations, ({ tags }) => tags?.[0] ?? "Other")];
  const schemas = Object.entries(components.schemas).sort(([a], [b]) => a.localeCompare(b));
  const { introduction, sections } = splitSections(info.description);
  const source = html(
    "p",
    `Version ${info.version}. For code generators: `,
    html("a", { href: "openapi.json" }, "openapi.json"),
    ".",
  );
  return html(
    "div.reference",
    html("header.introduction.stack", html("h1", "API reference"), prose(introduction), source),
    contents(sections, groups),
    html(
      "div.column",
      sections.map(({ id, title, body }) => [
        html("h2", { id }, title),
        html("div.card.pad.stack.prose", prose(body)),
      ]),
      groups.map(([tag, members]) => [html("h2", tag), members.map(operationSection)]),
      html("h2", { id: "schemas" }, "Schemas"),
      schemas.map(([name, schema]) => schemaSection(name, schema)),
    ),
  );
}

function contents(sections, groups) {
  const link = ({ operationId, method, summary }) =>
    html("a", { href: `#${operationId}` }, methodLabel(method), summary[0] + summary.slice(1).toLowerCase());
  return html(
    "nav.contents",
    { "aria-label": "Contents" },
    html("strong", "Writing a client"),
    sections.map(({ id, title }) => html("a", { href: `#${id}` }, title)),
    groups.map(([tag, members]) => [html("strong", tag), members.map(link)]),
    html("strong", "Formats"),
    html("a", { href: "#schemas" }, "Schemas"),
  );
}

/** An example's 6.0 must not be shown as 6, or its signature would no longer hold. */
function keepSpelling(key, value, context) {
  const respelt =
    Number.isInteger(value) && context?.source.includes(".") && !["minimum", "maximum"].includes(key);
  return respelt ? JSON.rawJSON(context.source) : value;
}

const view = document.getElementById("view");
repeat(async () => {
  try {
    fill(view, reference(JSON.parse(await getText("openapi.json"), keepSpelling)));
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    return fill(view, unreachable(error));
  }
  document.getElementById(location.hash.slice(1))?.scrollIntoView(); // it wasn't there when the page loaded
  return false;
}, RETRY_SECONDS);

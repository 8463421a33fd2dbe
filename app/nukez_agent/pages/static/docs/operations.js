// One route: what it takes on the left, and examples on the right.

import { copyable } from "../../charts/copyable.js";
import { html } from "../../charts/dom.js";
import { SERVICE_URL } from "../service.js";
import { prose } from "./prose.js";
import { fieldList, typeOf } from "./schemas.js";

export function operationSection(operation) {
  const { method, path, operationId, description, parameters, requestBody, responses, security } = operation;
  const body = firstContent(requestBody);
  const answer = firstContent(Object.values(responses)[0]);
  return html(
    "article.card.operation",
    { id: operationId },
    html(
      "div.pad.stack.about",
      html("h3", methodLabel(method), html("code", path)),
      prose(description),
      security &&
        html(
          "p",
          "Needs a ",
          html("a", { href: "#tokens" }, "teamToken" in security[0] ? "team token" : "read token"),
          ".",
        ),
      parameters && [html("h4", "Parameters"), fieldList(parameters)],
      body && [html("h4", "Body"), html("p", typeOf(body.schema))],
      html("h4", "Answers"),
      html("dl.fields.answers", Object.entries(responses).map(answerRow)),
    ),
    html(
      "div.pad.stack.examples",
      copyable(curl(operation)),
      example("Example body", body),
      example("Example answer", answer),
    ),
  );
}

export function methodLabel(method) {
  return html(`span.method.${method}`, method.toUpperCase());
}

function firstContent(part) {
  return Object.values(part?.content ?? {})[0];
}

function answerRow([status, response]) {
  const type = status < "300" && firstContent(response)?.schema;
  return html(
    "div",
    html("dt", html(status < "300" ? "code.success" : "code", status)),
    html("dd", type?.$ref && html("p.small", typeOf(type)), prose(response.description)),
  );
}

function curl({ method, path, parameters = [], security }) {
  const query = parameters
    .filter((each) => each.in === "query" && each.required)
    .map(({ name }) => `${name}={${name}}`);
  const address = [path, query.join("&")]
    .filter(Boolean)
    .join("?")
    .replace(/\{(\w+)\}/g, (_, name) => name.toUpperCase());
  const options = [
    security && '-H "Authorization: Bearer $TOKEN"',
    method === "post" && "--data-binary @body.json",
  ];
  return ["curl", ...options, `'${SERVICE_URL}${address}'`].filter(Boolean).join(" ");
}

function example(title, content) {
  const value = content?.example;
  if (value === undefined) return null;
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return html("figure", html("figcaption.small.muted", title), html("pre", { tabindex: 0 }, text));
}

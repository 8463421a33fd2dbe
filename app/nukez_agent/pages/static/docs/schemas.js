// JSON schemas, as lists of fields.

import { html } from "../../charts/dom.js";
import { prose } from "./prose.js";

export function schemaSection(name, schema) {
  const fields = Object.entries(schema.properties ?? {}).map(([field, property]) => ({
    name: field,
    schema: property,
    required: schema.required?.includes(field),
  }));
  return html(
    "article.card.pad.stack.schema",
    { id: `schema-${name}` },
    html("h3", name),
    prose(schema.description),
    fieldList(fields),
  );
}

/** Each field is shaped like an OpenAPI parameter. */
export function fieldList(fields) {
  const row = ({ name, schema, required, description, in: place }) => {
    const notes = [place && `in the ${place}`, !required && "optional", ...limits(schema)].filter(Boolean);
    const described = [schema, ...(schema.anyOf ?? [])].find((each) => each.description);
    return html(
      "div",
      html("dt", html("code", name)),
      html(
        "dd",
        html(
          "p.small.muted",
          typeOf(schema),
          notes.map((note) => ` · ${note}`),
        ),
        prose(description ?? described?.description),
      ),
    );
  };
  return html("dl.fields", fields.map(row));
}

export function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    return html("a", { href: `#schema-${name}` }, name);
  }
  if (schema.anyOf) return schema.anyOf.map((each, index) => [index ? " or " : "", typeOf(each)]);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" or ");
  if (schema.items) return ["list of ", typeOf(schema.items)];
  return schema.contentEncoding ?? schema.type ?? "any";
}

function limits({ minimum, maximum, maxItems, maxLength, default: usual }) {
  return [
    maximum < 2 ** 32 && `${minimum ?? 0} to ${maximum}`, // larger bounds are only those of a number type
    minimum === 0 && !(maximum < 2 ** 32) && "0 or more",
    maxLength && `at most ${maxLength} characters`,
    maxItems && `at most ${maxItems}`,
    usual != null && `default ${JSON.stringify(usual)}`,
  ];
}

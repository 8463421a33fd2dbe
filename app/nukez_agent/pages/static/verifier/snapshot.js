// Reading a signed text by the protocol's rules.

import { utf8 } from "./bytes.js";
import { scan } from "./json.js";
import { Failed, demand } from "./outcome.js";
import { COUNT_FIELDS, MAX_NESTING, MAX_SIGNED_TEXT_BYTES, NAME_FIELDS, NUMBER_FIELDS } from "./protocol.js";

const NAME = /^[^\p{Cc}\p{Cs}]{1,200}$/u;

export const isName = (value) => typeof value === "string" && NAME.test(value);
export const isCount = (value, spelling) => Number.isSafeInteger(value) && /^(\d+|-0)$/.test(spelling);

export function readSnapshot(text) {
  const { object: snapshot, spellings } = readSignedObject(text, 0);
  const each = (fields, holds, kind) => {
    const wrong = fields.find((field) => !holds(snapshot?.[field], spellings.get(field)));
    demand(!wrong, `The signed text is no snapshot: its ${wrong} is not ${kind}.`);
  };
  each(NAME_FIELDS, isName, "a name");
  each(COUNT_FIELDS, isCount, "a count");
  each(NUMBER_FIELDS, (value) => Number.isFinite(value) && value >= 0, "a number, 0 or more");
  return snapshot;
}

/** The JSON that begins at `start` in a signed text, and how its numbers are spelt. */
export function readSignedObject(text, start) {
  demand(utf8(text).length <= MAX_SIGNED_TEXT_BYTES, "The signed text is longer than one may be.");
  const json = text.slice(start);
  let object;
  try {
    object = JSON.parse(json);
  } catch {
    throw new Failed("The signed text is not JSON.");
  }
  const { spellings, repeats, depth, finite } = scan(json);
  demand(!repeats, "The signed text repeats a key, so it can be read in two ways.");
  demand(depth <= MAX_NESTING, "The signed text is nested too deeply.");
  demand(finite, "The signed text holds an infinite number.");
  return { object, spellings };
}

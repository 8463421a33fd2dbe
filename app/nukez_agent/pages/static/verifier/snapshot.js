// Reading a signed text by the protocol's rules. JSON.parse alone would hide a repeated key, and take 1.0 for 1.

import { utf8 } from "./bytes.js";
import { Failed, demand } from "./outcome.js";

const MAX_BYTES = 16 * 1024;
const MAX_NESTING = 16;
const NAMES = ["session_id", "project_id"];
const COUNTS = [
  "total_reads",
  "total_edits",
  "total_writes",
  "total_greps",
  "edits_without_prior_read",
  "files_edited_3plus_times",
  "total_interrupts",
  "total_tool_calls",
];
const NUMBERS = [
  "timestamp",
  "read_edit_ratio",
  "research_mutation_ratio",
  "blind_edit_rate",
  "write_pct_of_mutations",
  "thrash_rate",
  "interrupt_rate_per_1k",
  "session_duration_seconds",
];
const NAME = /^[^\p{Cc}\p{Cs}]{1,200}$/u;
const TOKEN = /("(?:[^"\\]|\\.)*")(\s*:)?|[[\]{}]|-?\d[\d.eE+-]*/g;

export const isName = (value) => typeof value === "string" && NAME.test(value);
export const isCount = (value, spelling) => Number.isSafeInteger(value) && /^(\d+|-0)$/.test(spelling);

export function readSnapshot(text) {
  const { object: snapshot, spellings } = readSignedObject(text, 0);
  const each = (fields, holds, kind) => {
    const wrong = fields.find((field) => !holds(snapshot?.[field], spellings.get(field)));
    demand(!wrong, `The signed text is no snapshot: its ${wrong} is not ${kind}.`);
  };
  each(NAMES, isName, "a name");
  each(COUNTS, isCount, "a count");
  each(NUMBERS, (value) => Number.isFinite(value) && value >= 0, "a number, 0 or more");
  return snapshot;
}

/** The JSON that begins at `start` in a signed text, and how its numbers are spelt. */
export function readSignedObject(text, start) {
  demand(utf8(text).length <= MAX_BYTES, "The signed text is longer than one may be.");
  const json = text.slice(start);
  try {
    return { object: JSON.parse(json), spellings: scan(json) };
  } catch (error) {
    throw error instanceof SyntaxError ? new Failed("The signed text is not JSON.") : error;
  }
}

/** Walk a valid JSON text. Returns how the numbers of its outermost object are spelt. */
function scan(text) {
  const spellings = new Map();
  const open = []; // the keys of each container that has not closed yet
  let key;
  for (const [token, string, colon] of text.matchAll(TOKEN)) {
    if (colon) {
      key = JSON.parse(string);
      demand(!open.at(-1).has(key), "The signed text repeats a key, so it can be read in two ways.");
      open.at(-1).add(key);
    } else if ("[{".includes(token)) {
      demand(open.push(new Set()) <= MAX_NESTING, "The signed text is nested too deeply.");
    } else if ("]}".includes(token)) {
      open.pop();
    } else if (!string) {
      demand(
        /^-?\d+$/.test(token) || Number.isFinite(Number(token)),
        "The signed text holds an infinite number.",
      );
      if (open.length === 1) spellings.set(key, token);
    }
  }
  return spellings;
}

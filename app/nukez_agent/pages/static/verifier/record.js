// Reading a record's signed text by the protocol's rules: a first line, then one JSON object of a known kind.

import { fromBase58 } from "./bytes.js";
import { demand } from "./outcome.js";
import { MAX_ERASED_ENTRIES, MAX_WILLS } from "./protocol.js";
import { isCount, isName, readSignedObject } from "./snapshot.js";

export const RECORD_PREFIX = "nukez/record/v1\n";


const isText = (value) => typeof value === "string";
const matching = (pattern) => (value) => isText(value) && pattern.test(value);
const isEntry = matching(/^[0-9a-f]{64}$/);
const isEd25519 = (value) => isText(value) && fromBase58(value, 32) !== null;
const isIdentity = (value) => isEd25519(value) || matching(/^0x[0-9a-f]{40}$/)(value);
const optional = (holds) => (value) => value === undefined || holds(value);
const isWill = (value) => isIdentity(value?.key) && isText(value.proof) && Object.keys(value).length === 2;
const isLine = (value) =>
  Array.isArray(value) && value.length > 0 && value.length <= MAX_WILLS && value.every(isWill);
const isPositive = (value, spelling) => isCount(value, spelling) && value > 0;
const isProjects = (value) => value === "all" || (Array.isArray(value) && value.every(isName));

const IN_TEAM = { team: matching(/^team_[0-9a-f]{32}$/), previous: isEntry };
const FIELDS = new Map(
  Object.entries({
    found: { name: isName, member: isName, projects: isProjects, nonce: isName },
    invite: {
      ...IN_TEAM,
      key: isEd25519,
      member: isName,
      role: matching(/^(admin|member|agent)$/),
      expires_at: isCount,
    },
    join: { ...IN_TEAM, invite: isEd25519, proof: isText, projects: isProjects },
    share: { ...IN_TEAM, projects: isProjects, line: optional(isLine) },
    remove: {
      ...IN_TEAM,
      key: isIdentity,
      from_index: (value, spelling) => value === null || isCount(value, spelling),
    },
    retire: { heir: optional(isIdentity) },
    inherit: { line: isLine },
    plan: { hash: isEntry, runs: isPositive, number: isPositive },
    erase: {
      entries: (value, _, { sessions, line }) =>
        Array.isArray(value) &&
        (value.length > 0 || (sessions !== undefined && line === undefined)) &&
        value.length <= MAX_ERASED_ENTRIES &&
        value.every(isEntry),
      sessions: optional(isText),
      line: optional(isLine),
    },
  }),
);

export function readRecord(text) {
  demand(text.startsWith(RECORD_PREFIX), "The signed text does not start as a record does.");
  const { object: record, spellings } = readSignedObject(text, RECORD_PREFIX.length);
  demand(FIELDS.has(record?.kind), "The signed text is no record of a kind that this page knows.");
  const fields = { kind: isText, audience: isText, ...FIELDS.get(record.kind) };
  const wrong =
    Object.keys(record).find((name) => !Object.hasOwn(fields, name)) ??
    Object.keys(fields).find((name) => !fields[name](record[name], spellings.get(name), record));
  demand(
    wrong === undefined,
    `The signed text is no ${record.kind} record: a field is missing, extra or wrong.`,
  );
  return record;
}

// What a reader should know about a snapshot that passes every check. `nukez verify` gives the same notes.

import { NO_SECONDS_FROM } from "../../charts/format.js";
import { MAX_CLOCK_SKEW_SECONDS } from "../verifier/protocol.js";

const CONTRADICTS = "The snapshot contradicts itself: ";

/** `anchoredAt` is the time of the snapshot's earliest anchor, or Infinity. */
export function snapshotNotes(s, anchoredAt) {
  const changes = s.total_edits + s.total_writes;
  const wrong = wrongRatios(s, changes);
  const inSeconds = s.timestamp < NO_SECONDS_FROM;
  return [
    s.total_reads + s.total_greps + changes > s.total_tool_calls &&
      `${CONTRADICTS}it has more reads, searches, edits and writes than tool calls.`,
    s.edits_without_prior_read > changes && `${CONTRADICTS}it has more blind edits than edits and writes.`,
    wrong.length > 0 && `${CONTRADICTS}its counts don't give its ${wrong.join(", ")}.`,
    !inSeconds && "The snapshot's timestamp is not a time in seconds.",
    inSeconds &&
      s.timestamp > anchoredAt + MAX_CLOCK_SKEW_SECONDS &&
      "The snapshot's timestamp is later than its anchor, so it can't be true.",
  ].filter(Boolean);
}

/** Another client may round a ratio to one decimal, and a share to two. */
function wrongRatios(s, changes) {
  const [ratio, share] = [0.051, 0.0051];
  const files = Number.isSafeInteger(s.files_changed) ? s.files_changed : 0;
  return [
    ["read_edit_ratio", s.total_reads, s.total_edits, ratio],
    ["research_mutation_ratio", s.total_reads + s.total_greps, changes, ratio],
    ["blind_edit_rate", s.edits_without_prior_read, changes, share],
    ["write_pct_of_mutations", s.total_writes, changes, share],
    ["thrash_rate", s.files_edited_3plus_times, files, share],
    ["interrupt_rate_per_1k", 1000 * s.total_interrupts, s.total_tool_calls, ratio],
  ]
    .filter(([field, above, below, slack]) => below > 0 && Math.abs(s[field] - above / below) > slack)
    .map(([field]) => field);
}

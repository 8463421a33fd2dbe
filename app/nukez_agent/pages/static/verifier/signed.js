// A receipt is of a snapshot or of a record. The member that holds its signed text says which.

import { readRecord } from "./record.js";
import { readSnapshot } from "./snapshot.js";

export const signedText = (receipt) => receipt.signed_record ?? receipt.signed_snapshot;

/** Returns `{ snapshot }` or `{ record }`. */
export function readSigned(receipt) {
  const text = signedText(receipt);
  return "signed_record" in receipt ? { record: readRecord(text) } : { snapshot: readSnapshot(text) };
}

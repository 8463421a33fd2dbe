// Taking a saved receipt: dropped anywhere on the page, or chosen with the button. It is never uploaded.

import { NotAReceipt } from "../verifier/shape.js";

const MAX_FILE_BYTES = 256 << 20; // an evidence file holds thousands of receipts

/** FileReader follows a byte-order mark, and Windows PowerShell saves a command's output as UTF-16. */
export function readText(file) {
  if (file.size > MAX_FILE_BYTES) throw new NotAReceipt("it is far too large");
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new NotAReceipt("it could not be read"));
    reader.readAsText(file);
  });
}

export function acceptFiles(zone, open) {
  const input = zone.querySelector("input");
  const dragging = (active) => document.body.classList.toggle("dragging", active);

  zone.querySelector("button").addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files.length) open(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  });
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    dragging(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || dragging(false));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    dragging(false);
    open(event.dataTransfer.files[0]);
  });
}

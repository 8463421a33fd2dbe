import { html } from "./dom.js";

/** Text to paste somewhere else, with a button that copies it. */
export function copyable(text) {
  const code = html("code", text);
  const button = html(
    "button",
    { type: "button", "data-key": text, "aria-live": "polite", onclick: copy },
    "Copy",
  );

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // plain http has no clipboard
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }

  return html("div.copyable", code, button);
}

// Files into and out of the page.
import { createElement } from "./dom.js";

/** The browser needs the object URL until it has started the download. */
const REVOKE_DELAY_MS = 60_000;

/** @param {Blob} content @param {string} name */
export function saveFile(content, name) {
  const href = URL.createObjectURL(content);
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_DELAY_MS);
}

/**
 * Calls open with a file that is chosen in picker, or dropped anywhere while view is visible.
 * @param {HTMLElement} view @param {HTMLInputElement} picker @param {(file: File) => void} open
 */
export function acceptFiles(view, picker, open) {
  picker.onchange = () => {
    const file = picker.files?.[0];
    if (file) open(file);
    picker.value = ""; // so that choosing the same file again fires another event
  };
  addEventListener("dragleave", () => view.classList.remove("dragging"));
  addEventListener("dragover", (event) => {
    event.preventDefault(); // The browser would otherwise navigate to the file.
    view.classList.add("dragging");
  });
  addEventListener("drop", (event) => {
    event.preventDefault();
    view.classList.remove("dragging");
    const file = event.dataTransfer?.files[0];
    if (file && !view.hidden) open(file);
  });
}

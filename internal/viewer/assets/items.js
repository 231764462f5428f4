// Draws a handoff's files and texts.

import { decode, startsWith } from "./bytes.js";
import { button, disclosure, element, formatSize, pagedList, visible } from "./dom.js";

const PREVIEW_CHARACTERS = 200_000;
const MAX_COLOURED_LINES = 10_000;
const OPEN_AT_FIRST = 3;
// SVG is left out on purpose: it can hold scripts, so it is shown as text.
const IMAGE_TYPES = [["\x89PNG\r\n\x1a\n", "image/png"], ["\xff\xd8\xff", "image/jpeg"], ["GIF87a", "image/gif"], ["GIF89a", "image/gif"]];
const DIFF_LINES = [["diff ", "heading"], ["+++ ", "heading"], ["--- ", "heading"], ["@@", "hunk"], ["+", "added"], ["-", "removed"]];

/** @typedef {import("./handoff.js").Item} Item */

/** @param {Item[]} items @returns {HTMLElement} */
export const itemList = (items) => pagedList("ul.items", items, (item, position) => {
  const summary = element("summary",
    element(item.path ? "span.name" : "span.name.muted", item.path ? visible(item.path) : `Text ${position + 1}`),
    item.kind === "exec" && element("span.tag", "executable"),
    element("span.size", formatSize(item.bytes.length)));
  const name = item.path?.split("/").at(-1) ?? `text-${position + 1}.txt`;
  const saveButton = button("button.save", "Save", () => save(item.bytes, name));
  saveButton.ariaLabel = `Save ${visible(name)}`;
  return element("li", disclosure(summary, () => preview(item.bytes), position < OPEN_AT_FIRST), saveButton);
});

/** @param {Uint8Array} bytes @param {string} name */
function save(bytes, name) {
  // This type keeps the browser from ever rendering the bytes as a page of this origin.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Uint8Array} bytes @returns {HTMLElement} */
export function preview(bytes) {
  if (bytes.length === 0) return element("p.note", "Empty.");
  const [, type] = IMAGE_TYPES.find(([magic]) => startsWith(bytes, magic)) ?? [];
  if (type) {
    return element("figure", Object.assign(element("img"), { src: URL.createObjectURL(new Blob([bytes], { type })), alt: "Preview of the image" }));
  }
  const text = decode(bytes);
  if (text === null) return element("p.note", "Not UTF-8 text. Save it to open it.");
  const shown = visible(text.slice(0, PREVIEW_CHARACTERS));
  const listing = element("pre", ...colourDiff(shown));
  listing.tabIndex = 0;
  return element("div", listing, text.length > PREVIEW_CHARACTERS && element("p.note", "Only the start is shown. Save it to read the rest."));
}

/** @param {string} text @returns {(HTMLElement | string)[]} the text itself unless it is a unified diff */
function colourDiff(text) {
  const lines = text.split(/(?<=\n)/);
  if (lines.length > MAX_COLOURED_LINES || !/^@@ -\d/m.test(text)) return [text];
  return lines.map((line) => {
    const [, kind] = DIFF_LINES.find(([prefix]) => line.startsWith(prefix)) ?? ["", "context"];
    return element(`span.${kind}`, line);
  });
}

// Lists a pad's files and texts, shows each in the way that suits it, and saves them.

import { startsWith } from "./bytes.js";
import { diffView } from "./changes.js";
import { action, card, disclosure, element, filtered, formatSize, later, pagedList, plural, visible } from "./dom.js";
import { markdownView } from "./markdown.js";
import { NOTE_FILE } from "./pad.js";
import { encodingOf, textView } from "./text.js";
import { zip } from "./zip.js";

const SNIFFED_BYTES = 65536;
const MAX_IMAGE_BYTES = 32 * 2 ** 20;
const OPEN_AT_FIRST = 3;
const FILTER_FROM = 12;
// SVG is left out on purpose: it can hold scripts, so it is shown as text.
const IMAGE_TYPES = [
  ["\x89PNG\r\n\x1a\n", "image/png"], ["\xff\xd8\xff", "image/jpeg"],
  ["GIF87a", "image/gif"], ["GIF89a", "image/gif"],
];
const LOG_NAME = /\.(log|out)$|(^|[/_.-])(logs?|output)\.txt$/i;
const DIFF_OPENING = /^(diff |--- |Index: |From [0-9a-f]{40} )/;
const MARKDOWN_NAME = /\.(md|markdown)$/i;

/** @typedef {import("./pad.js").Item} Item */
/** @typedef {import("./pad.js").Pad} Pad */

/** @param {Pad} pad @returns {Item[]} the items in which a pad's writer speaks to its reader */
export function wordsOf(pad) {
  if (pad.claim) return pad.items.filter((item) => item.path === NOTE_FILE);
  const texts = pad.items.filter((item) => !item.path);
  const documents = pad.items.filter((item) => MARKDOWN_NAME.test(item.name) && !item.name.includes("/"));
  return texts.length === 0 && documents.length === 1 ? documents : texts.slice(0, OPEN_AT_FIRST);
}

/** @param {Pad} pad @returns {Item[]} all but the short texts that wordsOf has shown whole */
export function attachmentsOf(pad) {
  const words = wordsOf(pad);
  return pad.items.filter((item) => item.path || item.size > SNIFFED_BYTES || !words.includes(item));
}

/** @param {string} title @param {Pad} pad @returns {HTMLElement} what other cards show stays folded here */
export function filesCard(title, pad) {
  const shown = new Set([...wordsOf(pad), pad.claim && pad.items[0]]);
  const aside = `${plural(pad.items.length, "item")}, ${formatSize(pad.size)}`;
  if (pad.items.length === 0) return card(title, aside, element("p.note", "The pad holds only its envelope."));
  const worthOpening = (/** @type {Item} */ item) => !shown.has(item) && !item.name.startsWith("padlock-");
  const opened = new Set(pad.items.filter(worthOpening).slice(0, OPEN_AT_FIRST));
  const { box, list } = filtered(pad.items,
    (items) => pagedList("ul.items", items, (item) => row(item, opened.has(item))));
  const files = card(title, aside, pad.items.length >= FILTER_FROM && element("div.tools", box), list);
  if (pad.items.length > 1) files.firstElementChild?.append(action("button.save-all", "Save all", () => saveAll(pad)));
  return files;
}

/** @param {Item} item @param {boolean} open @returns {HTMLElement} */
export function row(item, open) {
  const summary = element("summary",
    element(item.path ? "span.name" : "span.name.muted", visible(item.name)),
    item.kind === "exec" && element("span.tag", "executable"),
    element("span.size", formatSize(item.size)));
  const name = item.name.slice(item.name.lastIndexOf("/") + 1);
  const saveButton = action("button.save", "Save", async () => save([await item.read(0, item.size)], name));
  saveButton.ariaLabel = `Save ${visible(name)}`;
  return element("li", disclosure(summary, () => preview(item), open), saveButton);
}

/** @param {Pad} pad */
async function saveAll(pad) {
  if (pad.items.some((item) => /(^|\/)\.git[. ]*(\/|$)/i.test(item.name))) {
    throw new Error("This pad holds a .git folder, whose settings git would run. Save the files that you need singly.");
  }
  const folder = pad.envelope.task_id.replace(/[^\p{L}\p{N}_-]+/gu, "-").replace(/^-|-$/g, "").slice(0, 60) || "pad";
  save(await zip(pad, folder), `${folder}.zip`);
}

/** @param {Uint8Array[]} parts @param {string} name */
function save(parts, name) {
  // This type keeps the browser from ever rendering the bytes as a page of this origin.
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Item} item @returns {HTMLElement} */
export const preview = (item) => later(chooseView(item));

/** @param {Item} item @returns {Promise<HTMLElement>} */
async function chooseView(item) {
  if (item.size === 0) return element("p.note", "Empty.");
  const start = await item.read(0, SNIFFED_BYTES);
  const [, type] = IMAGE_TYPES.find(([magic]) => startsWith(start, magic)) ?? [];
  const encoding = encodingOf(start);
  const text = new TextDecoder(encoding).decode(start);
  const isLog = LOG_NAME.test(item.name);
  const isText = isLog || (!text.includes("\0") && text.split("\ufffd").length <= 2 + text.length / 10);
  if (type && item.size <= MAX_IMAGE_BYTES) {
    const src = URL.createObjectURL(new Blob([await item.read(0, item.size)], { type }));
    return element("figure", Object.assign(element("img"), { src, alt: `The picture in ${visible(item.name)}` }));
  }
  if (!isText) return element("p.note", "This is not text. Save it to open it.");
  const mayBeDiff = /\.(diff|patch)$/i.test(item.name) || DIFF_OPENING.test(text);
  if (mayBeDiff && /^(@@ -\d|diff --git )/m.test(text)) return diffView(item);
  const source = () => textView(item, encoding, isLog);
  const isProse = item.path ? MARKDOWN_NAME.test(item.path) : !/^\s*[{[]\s*["{]/.test(text);
  // A text that is too large or too deeply nested to render is shown as it was written.
  return isProse && item.markdown ? item.markdown().then((tree) => markdownView(tree, source), source) : source();
}

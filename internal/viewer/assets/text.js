// Shows a text of any size, a part at a time, and searches the whole of it.

import { startsWith } from "./bytes.js";
import { action, element, fill, formatSize, later, plural, searchBox, visible } from "./dom.js";

const FIRST_BYTES = 128 * 1024;
const MAX_SHOWN_BYTES = 2 * 2 ** 20;
const SEARCHED_BYTES = 2 * 2 ** 20; // at a time
const SEARCH_FROM_BYTES = 4096;
const MAX_MATCHES = 500;
const LINES_AFTER_MATCH = 2;
const EXCERPT_CHARACTERS = 300;
const COLOUR_CODE = /\x1b\[[\d;]*[mK]/g;

/** @typedef {import("./pad.js").Readable} Readable */

/** @param {Uint8Array} start @returns {string} UTF-8, unless a byte order mark says otherwise */
export function encodingOf(start) {
  if (startsWith(start, "\xff\xfe")) return "utf-16le";
  return startsWith(start, "\xfe\xff") ? "utf-16be" : "utf-8";
}

/** @param {string} tag @param {string} name @param {...Node} content @returns {HTMLElement} a box that keys scroll */
const scroller = (tag, name, ...content) =>
  Object.assign(element(tag, ...content), { tabIndex: 0, role: "group", ariaLabel: visible(name) });

/**
 * @param {Readable} item @param {string} encoding
 * @param {boolean} isLog a log opens at its end, and loses its colour codes
 * @returns {Promise<HTMLElement>}
 */
export async function textView(item, encoding, isLog) {
  const clean = (/** @type {string} */ text) => (isLog ? text.replace(COLOUR_CODE, "") : text);
  const listing = element("pre");
  const extent = element("span.muted");
  const more = action("button", isLog ? "Show earlier" : "Show more", () => show(shown * 2));
  let shown = 0;
  /** @param {number} bytes */
  async function show(bytes) {
    shown = Math.min(bytes, item.size);
    const [start, isPart] = [isLog ? item.size - shown : 0, shown < item.size];
    const text = new TextDecoder(encoding).decode(await item.read(start, start + shown), { stream: isPart });
    listing.textContent = visible(clean(start > 0 ? text.replace(/^.{0,1000}\r?\n(?=.)/, "") : text));
    fill(extent, isPart && `The ${isLog ? "last" : "first"} ${formatSize(shown)} of ${formatSize(item.size)}`);
    more.hidden = !isPart || shown >= MAX_SHOWN_BYTES;
  }
  await show(FIRST_BYTES);
  const whole = scroller(isLog ? "div.text.log" : "div.text", item.name, listing);
  if (!isLog && item.size < SEARCH_FROM_BYTES) return whole;

  const found = element("div");
  let latest = new AbortController();
  const box = searchBox(isLog ? "Search the log" : "Search the text", (query) => {
    latest.abort();
    latest = new AbortController();
    whole.hidden = query !== "";
    fill(found, query && later(search(item.name, lines(item, encoding, clean, latest.signal), query)));
  });
  return element("div", element("div.tools", box, extent, more), whole, found);
}

/**
 * Gives the lines in batches, and lets the page answer its user between them. A line that is
 * longer than a batch comes in parts that overlap, so that a match across a cut is still found.
 * @param {Readable} item @param {string} encoding @param {(text: string) => string} clean @param {AbortSignal} signal
 * @returns {AsyncGenerator<{first: number, batch: string[]}>} first is the number of the batch's first line
 */
async function* lines(item, encoding, clean, signal) {
  const decoder = new TextDecoder(encoding);
  let [rest, first] = ["", 1];
  for (let offset = 0; offset < item.size && !signal.aborted; offset += SEARCHED_BYTES) {
    const stream = offset + SEARCHED_BYTES < item.size;
    const text = decoder.decode(await item.read(offset, offset + SEARCHED_BYTES), { stream });
    const batch = clean(rest + text).split("\n");
    const isPart = stream && batch.length === 1;
    rest = isPart ? batch[0].slice(-EXCERPT_CHARACTERS) : (stream && batch.pop()) || "";
    yield { first, batch };
    if (!isPart) first += batch.length;
    await new Promise((resume) => {
      // A timer would crawl in a tab that is hidden, and a message does not.
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = resume;
      port2.postMessage(null);
    });
  }
}

/** @param {string} name @param {ReturnType<lines>} batches @param {string} query @returns {Promise<HTMLElement>} */
async function search(name, batches, query) {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const rows = [];
  let [matches, following] = [0, 0];
  for await (const { first, batch } of batches) {
    for (let i = 0; i < batch.length && matches < MAX_MATCHES; i++) {
      const match = pattern.exec(batch[i]);
      if (!match && following === 0) continue;
      rows.push(excerpt(first + i, batch[i].replace(/\r$/, ""), match));
      following = match ? LINES_AFTER_MATCH : following - 1;
      if (match) matches++;
    }
    if (matches === MAX_MATCHES) break;
  }
  const count = `${matches === MAX_MATCHES ? "The first " : ""}${plural(matches, "matching line")}`;
  return element("div", Object.assign(element("p.note", count), { role: "status" }),
    matches > 0 && scroller("div.text.lines.found", name, ...rows));
}

/** @param {number} number @param {string} line @param {RegExpExecArray | null} match @returns {HTMLElement} */
function excerpt(number, line, match) {
  const [start, end] = match ? [match.index, match.index + match[0].length] : [0, 0];
  const [from, to] = [Math.max(start - EXCERPT_CHARACTERS, 0), end + EXCERPT_CHARACTERS];
  return element(match ? "div" : "div.muted", element("i", String(number)), element("span",
    from > 0 && "…", visible(line.slice(from, start)), match && element("mark", visible(match[0])),
    visible(line.slice(end, to)), to < line.length && "…"));
}

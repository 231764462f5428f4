// Draws a diff as a forge does: a list of files with counts, and then each file's numbered lines.

import { parseDiff } from "./diff.js";
import { button, disclosure, element, fill, filtered, pagedList, plural, visible } from "./dom.js";
import { encodingOf, textView } from "./text.js";

const MAX_DIFF_BYTES = 16 * 2 ** 20;
const LINES_AT_A_TIME = 1000;
const LINES_OPEN_AT_FIRST = 3000;
const LONG_LINE = 1000;
const LIST_OPEN_UP_TO = 25;

/** @typedef {import("./diff.js").ChangedFile} ChangedFile */
/** @typedef {{path: string, lines_added: number, lines_removed: number}} Change a file in git's own summary */

/**
 * A diff that is too large to lay out is shown as a text.
 * @param {import("./pad.js").Readable} diff
 * @param {{changes?: Change[], outOfScope?: string[]}} known what a review found. Each of its
 *   changes is listed, even if the diff leaves that file out.
 * @returns {Promise<HTMLElement>}
 */
export async function diffView(diff, { changes = [], outOfScope = [] } = {}) {
  const bytes = await diff.read(0, MAX_DIFF_BYTES);
  const files = diff.size <= MAX_DIFF_BYTES && parseDiff(new TextDecoder(encodingOf(bytes)).decode(bytes));
  if (!files) return textView(diff, encodingOf(bytes), false);
  const included = new Set(files.map((file) => file.name));
  const omitted = changes.filter((change) => !included.has(change.path));
  for (const { path: name, lines_added: added, lines_removed: removed } of omitted) {
    files.push({ name, tags: ["not shown"], added, removed, lines: null });
  }
  const outside = new Set(outOfScope);
  for (const file of files) {
    if (outside.has(file.name) || outside.has(file.oldName ?? "")) file.tags.push("out of scope");
  }
  const { box, list } = filtered(files, drawFiles);
  const fold = button("button", "Fold all", () => {
    const open = fold.textContent !== "Fold all";
    for (const details of list.querySelectorAll(".file")) details.toggleAttribute("open", open);
    fold.textContent = open ? "Fold all" : "Unfold all";
  });
  const caveat = `This diff is too large to show whole. ${plural(omitted.length, "file")} at the end of the list ` +
    `${omitted.length === 1 ? "has" : "have"} counts but no lines; padlock review --diff prints everything.`;
  return element("div.diff", omitted.length > 0 && element("p.note.caveat", caveat),
    files.length > 1 && element("div.tools", box, fold), list);
}

/** @param {ChangedFile[]} files @returns {HTMLElement} */
function drawFiles(files) {
  let room = LINES_OPEN_AT_FIRST;
  const sections = element("div", pagedList("div.files", files, (file) => {
    const length = file.lines?.length ?? 0;
    const open = length > 0 && length <= room && (files.length === 1 || length <= LINES_AT_A_TIME);
    if (open) room -= length;
    return drawFile(file, open || files.length === 1);
  }));
  if (files.length < 2) return sections;
  /** @param {number} position */
  function reveal(position) {
    const drawn = sections.getElementsByClassName("file");
    const more = sections.querySelector(".files + .more");
    while (drawn.length <= position && more instanceof HTMLElement) more.click();
    drawn[position].toggleAttribute("open", true);
    drawn[position].scrollIntoView();
    drawn[position].querySelector("summary")?.focus({ preventScroll: true });
  }
  const sum = (/** @type {"added" | "removed"} */ key) => files.reduce((total, file) => total + file[key], 0);
  const total = plural(files.filter((file) => file.name).length, "changed file");
  const index = disclosure(element("summary", element("b", total), counts(sum("added"), sum("removed"))),
    () => pagedList("ul.index", files, (file, position) => {
      const link = button("button", "", () => reveal(position));
      fill(link, ...label(file));
      return element("li", link);
    }), files.length <= LIST_OPEN_UP_TO);
  return element("div", index, sections);
}

/** @param {number} added @param {number} removed @returns {HTMLElement} */
const counts = (added, removed) => element("span.counts",
  element("span.good", `+${added.toLocaleString("en")}`), " ", element("span.bad", `−${removed.toLocaleString("en")}`));

/** @param {ChangedFile} file @returns {import("./dom.js").Child[]} */
const label = ({ name, oldName, tags, added, removed }) => [
  element("span.name", oldName && `${visible(oldName)} → `, visible(name) || "Text before the changes",
    ...[...new Set(tags)].map((tag) => element(tag === "out of scope" ? "span.tag.bad" : "span.tag", tag))),
  added + removed > 0 && counts(added, removed),
];

/** @param {ChangedFile} file @param {boolean} open @returns {HTMLElement} */
function drawFile(file, open) {
  const details = disclosure(element("summary", ...label(file)), () => {
    if (!file.lines) return element("p.note", "The lines are not shown here. Use padlock review --diff.");
    if (file.lines.length === 0) return element("p.note", "There are no lines to show.");
    return pagedList("div.lines", file.lines, drawLine, LINES_AT_A_TIME);
  }, open);
  details.className = "file";
  return details;
}

/** @param {import("./diff.js").Line} line @returns {HTMLElement} */
function drawLine(line) {
  const text = line.text.replace(/\r$/, "");
  const content = element(text === line.text ? "span" : "span.crlf", visible(text.slice(0, LONG_LINE)));
  if (text.length > LONG_LINE) {
    const label = `Show ${plural(text.length - LONG_LINE, "more character")}`;
    content.append(button("button", label, () => fill(content, visible(text))));
  }
  const numbers = [line.old, line.new].map((number) => element("i", String(number ?? "")));
  return element(`div.${line.kind}`, ...numbers, content);
}

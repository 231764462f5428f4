// Reads a unified diff, with or without git's headers. Every line that is not a known header is kept,
// so that a diff cannot hide text from its reader.

import { encode } from "./bytes.js";

const MAX_LINES = 600_000;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const MODES = new Map([["100755", "executable"], ["120000", "symbolic link"], ["160000", "submodule"]]);
const ESCAPES = new Map(Object.entries({ a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" }));

/** @typedef {"added" | "removed" | "same" | "hunk" | "remark"} LineKind */
/** @typedef {{kind: LineKind, text: string, old?: number, new?: number}} Line */
/**
 * @typedef {object} ChangedFile
 * @property {string} name is "" for the text before the first file
 * @property {string} [oldName]
 * @property {string[]} tags such as "new" and "binary"
 * @property {number} added
 * @property {number} removed
 * @property {Line[] | null} lines null if the diff leaves this file out
 */

/** @param {string} text @returns {ChangedFile[] | null} null if the diff has too many lines to hold */
export function parseDiff(text) {
  // If a header ends in CRLF, an editor converted the whole diff. Otherwise a CR belongs to the file's line.
  const source = text.split(/^[^\n]*\r\n/.test(text) ? /\r?\n/ : "\n", MAX_LINES + 1);
  if (source.length > MAX_LINES) return null;
  if (source.at(-1) === "") source.pop();
  /** @type {(ChangedFile & {lines: Line[]})[]} */
  const files = [];
  const begin = (/** @type {string} */ name) => {
    files.push({ name, tags: [], added: 0, removed: 0, lines: [] });
    return files[files.length - 1];
  };
  let file = begin("");
  let inHeader = false;
  for (let at = 0; at < source.length; at++) {
    const line = source[at];
    if (line.startsWith("diff --git ")) {
      file = begin(nameInGitHeader(line.slice("diff --git ".length)));
      inHeader = true;
    } else if (line.startsWith("--- ") && source[at + 1]?.startsWith("+++ ")) {
      if (!inHeader) file = begin("");
      const [before, after] = [line, source[++at]].map((header) => withoutSide(header.slice(4).split("\t")[0]));
      file.name = after === "/dev/null" ? before : after;
      inHeader = false;
    } else if (HUNK.test(line)) {
      at = readHunk(source, at, file);
      inHeader = false;
    } else if (!inHeader || !readHeader(line, file)) {
      file.lines.push({ kind: "remark", text: line });
    }
  }
  return files.filter(({ name, lines }) => name !== "" || lines.length > 0);
}

/**
 * The counts in a hunk's header decide where it ends, since a removed line can look like a header.
 * @param {string[]} source @param {number} at @param {ChangedFile & {lines: Line[]}} file
 * @returns {number} the position of the hunk's last line
 */
function readHunk(source, at, file) {
  const [, oldStart, oldCount = 1, newStart, newCount = 1] = HUNK.exec(source[at]) ?? [];
  let [before, after] = [Number(oldStart), Number(newStart)];
  const [oldEnd, newEnd] = [before + Number(oldCount), after + Number(newCount)];
  file.lines.push({ kind: "hunk", text: source[at] });
  for (; at + 1 < source.length && (before < oldEnd || after < newEnd); at++) {
    const line = source[at + 1];
    const [sign, text] = [line[0] ?? " ", line.slice(1)];
    if (sign === "+") file.lines.push({ kind: "added", text, new: after++ });
    else if (sign === "-") file.lines.push({ kind: "removed", text, old: before++ });
    else if (sign === " ") file.lines.push({ kind: "same", text, old: before++, new: after++ });
    else if (sign === "\\") file.lines.push({ kind: "remark", text: line });
    else break;
    if (sign === "+") file.added++;
    if (sign === "-") file.removed++;
  }
  return at;
}

/** @param {string} line @param {ChangedFile} file @returns {boolean} whether the line is one of git's headers */
function readHeader(line, file) {
  const [, key, value] = /^((?:new file|deleted file|new|old) mode|rename from|rename to) (.+)$/.exec(line) ?? [];
  if (key === "new file mode") file.tags.push("new");
  if (key === "deleted file mode") file.tags.push("deleted");
  if (key === "new file mode" && MODES.has(value)) file.tags.push(MODES.get(value) ?? "");
  if (key === "new mode") file.tags.push(MODES.get(value) ?? "no longer executable");
  if (key === "rename from") file.oldName = unquote(value);
  if (key === "rename to") file.name = unquote(value);
  if (/^index \S+ 120000$/.test(line)) file.tags.push("symbolic link");
  const isBinary = /^Binary files .* differ$/.test(line);
  if (isBinary) file.tags.push("binary");
  return Boolean(key) || isBinary || /^(index [0-9a-f]+\.\.[0-9a-f]+( \d+)?|(dis)?similarity index \d+%)$/.test(line);
}

/**
 * Both names are the same, unless a later header gives a new one.
 * @param {string} names @returns {string}
 */
const nameInGitHeader = (names) => withoutSide(names.slice(Math.ceil(names.length / 2)));

/** @param {string} name @returns {string} */
const withoutSide = (name) => unquote(name).replace(/^[ab]\//, "");

/**
 * Undoes git's quoting, in which octal escapes stand for bytes of UTF-8.
 * @param {string} name @returns {string}
 */
function unquote(name) {
  if (!/^".*"$/.test(name)) return name;
  const bytes = [...name.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|[^\\]+/g)].flatMap(([plain, octal, escaped]) =>
    (octal ? [parseInt(octal, 8)] : [...encode(ESCAPES.get(escaped) ?? escaped ?? plain)]));
  return new TextDecoder().decode(Uint8Array.from(bytes));
}

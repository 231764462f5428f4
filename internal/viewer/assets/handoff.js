// Finds the envelope, items and signature in verified blocks, as docs/handoff-format.md defines them.

import { decode, encode, join, startsWith } from "./bytes.js";
import { parseJSON } from "./chain.js";
import { Refusal } from "./errors.js";
import { checkSignature } from "./signature.js";

const COVER_PREFIX = '{"schema":"locker.handoff.v1","task_id":"encrypted","from_agent":"encrypted","to_agent":"encrypted",' +
  '"constraints":[],"artifacts":[],"budget_usd":null,"padlock_encryption":';
const MAX_ITEMS = 100_000;
const MAX_FOLDERS = 100_000;

/** @typedef {import("./chain.js").Block} Block */
/**
 * @typedef {object} Envelope
 * @property {string} task_id
 * @property {string} from_agent
 * @property {string} to_agent
 * @property {string[]} constraints
 * @property {object[]} artifacts
 * @property {number | null} budget_usd
 * @property {string[] | null} [allowed_paths]
 */
/** @typedef {{kind: "text" | "file" | "exec", path?: string, bytes: Uint8Array}} Item */
/**
 * @typedef {object} Handoff
 * @property {Envelope | null} envelope null if the pad is encrypted
 * @property {Item[]} items
 * @property {import("./signature.js").Signature | null} signature
 * @property {string[]} roles what each block holds
 */

/** @param {Block[]} blocks @returns {Promise<Handoff>} */
export async function readHandoff(blocks) {
  if (blocks.length === 0) throw new Refusal("The pad is empty: it has no envelope.");
  const [first, ...rest] = blocks.map((block) => block.payload);
  if (startsWith(first, COVER_PREFIX)) {
    if (decode(first) !== `${COVER_PREFIX}"age/1"}`) throw new Refusal("The pad's encryption is of a version that this page does not know.");
    return { envelope: null, items: [], signature: null, roles: ["cover", ...rest.map(() => "ciphertext")] };
  }
  const envelope = parseEnvelope(first);
  const signature = await checkSignature(blocks);
  const body = signature ? rest.slice(0, -1) : rest;
  const indexStart = body.length - countIndexBlocks(body);
  const items = indexStart === body.length
    ? body.map((bytes) => ({ kind: "text", bytes }))
    : cutItems(join(body.slice(0, indexStart)), indexLines(body.slice(indexStart)));
  const roles = ["envelope", ...body.map((_, i) => (i < indexStart ? "content" : "index")), ...(signature ? ["signature"] : [])];
  return { envelope, items, signature, roles };
}

/** @param {Uint8Array} payload @returns {Envelope} */
function parseEnvelope(payload) {
  const envelope = parseJSON(decode(payload) ?? "");
  /** @param {unknown} list @param {string} type @returns {boolean} */
  const isListOf = (list, type) => Array.isArray(list) && list.every((item) => typeof item === type && item !== null && !Array.isArray(item));
  const valid = envelope?.schema === "locker.handoff.v1" &&
    [envelope.task_id, envelope.from_agent, envelope.to_agent].every((name) => typeof name === "string" && name !== "") &&
    isListOf(envelope.constraints, "string") && isListOf(envelope.artifacts, "object") &&
    (envelope.budget_usd === null || typeof envelope.budget_usd === "number") &&
    isListOf(envelope.allowed_paths ?? [], "string");
  if (!valid) throw new Refusal("Block 0 is not a valid envelope.");
  return envelope;
}

/** @param {string} problem @returns {Refusal} */
const badIndex = (problem) => new Refusal(`The pad's list of files is invalid: ${problem}.`);

/** @param {Uint8Array[]} body @returns {number} 0 for a plain pad */
function countIndexBlocks(body) {
  if (body.length === 0 || !startsWith(body.at(-1), "padlock-index/")) return 0;
  const count = Number(/^padlock-index\/1 ([1-9]\d*)\n/.exec(decode(body.at(-1)) ?? "")?.[1]);
  if (!(count <= body.length)) throw badIndex("its first line is malformed or of an unknown version");
  return count;
}

/** @param {Uint8Array[]} index @returns {string[]} one line for each item */
function indexLines(index) {
  let count = 0;
  return index.flatMap((payload) => {
    const [heading, ...lines] = (decode(payload) ?? "").split("\n");
    if (heading !== `padlock-index/1 ${index.length}` || lines.pop() !== "") throw badIndex("one of its blocks is malformed");
    count += lines.length;
    if (count > MAX_ITEMS) throw badIndex(`it has more than ${MAX_ITEMS} items`);
    return lines;
  });
}

/** @param {Uint8Array} content @param {string[]} lines @returns {Item[]} */
function cutItems(content, lines) {
  let offset = 0;
  const items = lines.map((line, i) => {
    const [, kind, size, path] = /^(text|file|exec) (0|[1-9]\d*)(?: (.*))?$/s.exec(line) ?? [];
    if (!kind || (kind === "text") !== (path === undefined)) throw badIndex(`item ${i + 1} is malformed`);
    if (kind !== "text" && !isPath(path)) throw badIndex(`item ${i + 1} has an unsafe path`);
    offset += Number(size);
    return { kind, path, bytes: content.subarray(offset - Number(size), offset) };
  });
  if (offset !== content.length) throw badIndex("its sizes do not add up to the content");
  checkTree(items.filter((item) => item.path).map((item) => item.path));
  return items;
}

/** @param {string[]} paths */
function checkTree(paths) {
  let previous = [];
  let folders = 0;
  // With the lowest character as the separator, a folder sorts right before what it holds.
  for (const path of paths.map((path) => path.replaceAll("/", "\0")).sort()) {
    const parts = path.split("\0");
    const shared = previous.length > 0 ? previous.findIndex((part, i) => part !== parts[i]) : 0;
    if (shared < 0) throw badIndex("a path appears twice, or is also a folder");
    folders += parts.length - 1 - shared;
    if (folders > MAX_FOLDERS) throw badIndex(`its files lie in more than ${MAX_FOLDERS} folders`);
    previous = parts;
  }
}

/** @param {string} path @returns {boolean} */
function isPath(path) {
  const parts = path.split("/");
  return encode(path).length <= 4096 && parts.length <= 128 && !/\p{Cc}/u.test(path) &&
    parts.every((part) => !["", ".", ".."].includes(part) && encode(part).length <= 255);
}

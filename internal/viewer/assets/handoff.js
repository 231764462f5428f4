// Finds the envelope, items and signature in verified blocks, as docs/handoff-format.md defines them.

import { decode, encode, join, parseJSON, startsWith } from "./bytes.js";
import { Refusal } from "./errors.js";
import { assemble } from "./pad.js";
import { checkSignature } from "./signature.js";

const COVER_PREFIX = '{"schema":"locker.handoff.v1","task_id":"encrypted","from_agent":"encrypted",' +
  '"to_agent":"encrypted","constraints":[],"artifacts":[],"budget_usd":null,"padlock_encryption":';
const MAX_ITEMS = 100_000;
const MAX_FOLDERS = 100_000;

/** @typedef {import("./chain.js").Block} Block */
/** @typedef {import("./pad.js").Listed} Listed */

/** @param {Block[]} blocks @returns {Promise<import("./pad.js").Pad>} */
export async function readHandoff(blocks) {
  if (blocks.length === 0) throw new Refusal("The pad is empty: it has no envelope.");
  const [first, ...rest] = blocks.map((block) => block.payload);
  const head = blocks[blocks.length - 1].hash;
  /** @param {string[]} roles */
  const outline = (roles) => blocks.map(({ hash, payload }, seq) => ({ hash, size: payload.length, role: roles[seq] }));
  if (startsWith(first, COVER_PREFIX)) {
    if (decode(first) !== `${COVER_PREFIX}"age/1"}`) {
      throw new Refusal("The pad's encryption is of a version that this page does not know.");
    }
    const chain = outline(["cover", ...rest.map(() => "ciphertext")]);
    const cover = decode(first) ?? "";
    return assemble({ envelope: cover, items: [], signature: null, locked: true, head, chain }, across([]));
  }
  const envelope = checkEnvelope(first);
  const signature = await checkSignature(blocks);
  const body = signature ? rest.slice(0, -1) : rest;
  const content = body.slice(0, body.length - countIndexBlocks(body));
  /** @type {Listed[]} */
  const items = content.length === body.length
    ? body.map((payload) => ({ kind: "text", size: payload.length }))
    : listItems(indexLines(body.slice(content.length)), content.reduce((sum, payload) => sum + payload.length, 0));
  const chain = outline(["envelope", ...body.map((_, i) => (i < content.length ? "content" : "index")), "signature"]);
  return assemble({ envelope, items, signature, head, chain }, across(content));
}

/** @param {Uint8Array[]} payloads @returns {import("./pad.js").Read} a reader of the payloads as one run of bytes */
const across = (payloads) => async (start, end) => {
  const parts = [];
  for (let seq = 0, offset = 0; offset < end; offset += payloads[seq++].length) {
    const payload = payloads[seq];
    if (offset + payload.length > start) parts.push(payload.subarray(Math.max(start - offset, 0), end - offset));
  }
  return join(parts);
};

/** @param {Uint8Array} payload @returns {string} the envelope's text, if it is valid */
function checkEnvelope(payload) {
  const text = decode(payload) ?? "";
  const envelope = parseJSON(text);
  /** @param {unknown} list @param {string} type @returns {boolean} */
  const isListOf = (list, type) => Array.isArray(list) &&
    list.every((item) => typeof item === type && item !== null && !Array.isArray(item));
  const valid = envelope?.schema === "locker.handoff.v1" &&
    [envelope.task_id, envelope.from_agent, envelope.to_agent].every((name) => name && typeof name === "string") &&
    isListOf(envelope.constraints, "string") && isListOf(envelope.artifacts, "object") &&
    (envelope.budget_usd === null || typeof envelope.budget_usd === "number") &&
    isListOf(envelope.allowed_paths ?? [], "string");
  if (!valid) throw new Refusal("Block 0 is not a valid envelope.");
  return text;
}

/** @param {string} problem @returns {Refusal} */
const badIndex = (problem) => new Refusal(`The pad's list of files is invalid: ${problem}.`);

/** @param {Uint8Array[]} body @returns {number} 0 for a plain pad */
function countIndexBlocks(body) {
  const last = body.at(-1);
  if (!last || !startsWith(last, "padlock-index/")) return 0;
  const count = Number(/^padlock-index\/1 ([1-9]\d*)\n/.exec(decode(last) ?? "")?.[1]);
  if (!(count <= body.length)) throw badIndex("its first line is malformed or of an unknown version");
  return count;
}

/** @param {Uint8Array[]} index @returns {string[]} one line for each item */
function indexLines(index) {
  let count = 0;
  return index.flatMap((payload) => {
    const [heading, ...lines] = (decode(payload) ?? "").split("\n");
    if (heading !== `padlock-index/1 ${index.length}` || lines.pop() !== "") {
      throw badIndex("one of its blocks is malformed");
    }
    count += lines.length;
    if (count > MAX_ITEMS) throw badIndex(`it has more than ${MAX_ITEMS} items`);
    return lines;
  });
}

/** @param {string[]} lines @param {number} contentBytes @returns {Listed[]} */
function listItems(lines, contentBytes) {
  const items = lines.map((line, i) => {
    const [, kind, size, path] = /^(text|file|exec) (0|[1-9]\d*)(?: (.*))?$/s.exec(line) ?? [];
    if (!kind || (kind === "text") !== (path === undefined)) throw badIndex(`item ${i + 1} is malformed`);
    if (kind !== "text" && !isPath(path)) throw badIndex(`item ${i + 1} has an unsafe path`);
    return /** @type {Listed} */ ({ kind, path, size: Number(size) });
  });
  if (items.reduce((sum, item) => sum + item.size, 0) !== contentBytes) {
    throw badIndex("its sizes do not add up to the content");
  }
  checkTree(items.flatMap((item) => item.path ?? []));
  return items;
}

/** @param {string[]} paths */
function checkTree(paths) {
  /** @type {string[]} */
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

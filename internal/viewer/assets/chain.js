// Splits an archive into blocks and verifies their chain as they arrive, as docs/api.md defines them.

import { digest, encode, join, parseJSON, toHex } from "./bytes.js";
import { Refusal } from "./errors.js";

export const GENESIS = "0".repeat(64);
const MAX_BLOCKS = 4096;
const MAX_BLOCK_BYTES = 65536;
const MAX_LINE_BYTES = 4096;
const LINE_FEED = 10;

/** @typedef {{hash: string, payload: Uint8Array}} Block */
/** @typedef {() => Promise<Uint8Array | undefined>} Source gives the next bytes, or nothing at the end */

/** @param {string} previous @param {Uint8Array} payload @returns {Promise<string>} the next block's hash */
export const nextHash = async (previous, payload) => toHex(await digest("SHA-256", join([encode(previous), payload])));

/**
 * @param {Source} next
 * @param {string} head the hash that the link names
 * @returns {Promise<{blocks: Block[], sealed: boolean}>} sealed is the host's word, which no hash covers
 */
export async function verifyArchive(next, head) {
  const archive = new Cursor(next);
  expect(await archive.line() === "padlock-archive/1");
  const manifest = parseJSON(await archive.line());
  expect(Number.isInteger(manifest?.block_count) && manifest.block_count >= 0 && manifest.block_count <= MAX_BLOCKS);
  const blocks = [];
  let computed = GENESIS;
  for (let seq = 0; seq < manifest.block_count; seq++) {
    const [, size, hash] = /^(\d+) ([0-9a-f]{64}) -?\d+ /.exec(await archive.line()) ?? [];
    expect(Number(size) <= MAX_BLOCK_BYTES);
    const payload = await archive.take(Number(size));
    computed = await nextHash(computed, payload);
    if (computed !== hash) throw new Refusal(`Block ${seq} has been changed: its bytes do not give its hash.`);
    blocks.push({ hash, payload });
  }
  expect((await archive.peek(1)).length === 0);
  if (computed !== head) {
    throw new Refusal("This is not the pad that the link names. " +
      `Its chain ends at ${computed}, and the link expects ${head}.`);
  }
  return { blocks, sealed: manifest.state === "sealed" };
}

/** @param {boolean} condition */
function expect(condition) {
  if (!condition) throw new Refusal("What the host sent is cut short, or is not a pad.");
}

/** Reads a source in pieces of the caller's choosing. */
class Cursor {
  unread = new Uint8Array();

  /** @param {Source} next */
  constructor(next) {
    this.next = next;
  }

  /** @param {number} length @returns {Promise<Uint8Array>} fewer bytes only at the end */
  async peek(length) {
    while (this.unread.length < length) {
      const chunk = await this.next();
      if (!chunk) break;
      this.unread = join([this.unread, chunk]);
    }
    return this.unread.subarray(0, length);
  }

  /** @param {number} length @returns {Promise<Uint8Array>} a copy of that many bytes, which a line feed must follow */
  async take(length) {
    const bytes = await this.peek(length + 1);
    expect(bytes[length] === LINE_FEED);
    this.unread = this.unread.subarray(length + 1);
    return bytes.slice(0, length);
  }

  /** @returns {Promise<string>} */
  async line() {
    return new TextDecoder().decode(await this.take((await this.peek(MAX_LINE_BYTES)).indexOf(LINE_FEED)));
  }
}

// Splits an archive into blocks and verifies their chain, as docs/api.md defines them.

import { digest, encode, join, toHex } from "./bytes.js";
import { Refusal } from "./errors.js";

export const GENESIS = "0".repeat(64);
const MAX_BLOCKS = 4096;
const MAX_BLOCK_BYTES = 65536;
const MAX_LINE_BYTES = 4096;
const LINE_FEED = 10;

/** @typedef {{hash: string, payload: Uint8Array}} Block */

/** @param {string} previous @param {Uint8Array} payload @returns {Promise<string>} the hash of the block after previous */
export const nextHash = async (previous, payload) => toHex(await digest("SHA-256", join([encode(previous), payload])));

/**
 * @param {Uint8Array} archive
 * @param {string} head the hash that the link names
 * @returns {Promise<{blocks: Block[], sealed: boolean}>} sealed is the host's word, which no hash covers
 */
export async function verifyArchive(archive, head) {
  const { blocks, sealed } = parseArchive(archive);
  let computed = GENESIS;
  for (const [seq, block] of blocks.entries()) {
    computed = await nextHash(computed, block.payload);
    if (computed !== block.hash) throw new Refusal(`Block ${seq} has been changed: its bytes do not give its hash.`);
  }
  if (computed !== head) {
    throw new Refusal(`This is not the pad that the link names. Its chain ends at ${computed}, and the link expects ${head}.`);
  }
  return { blocks, sealed };
}

/** @param {Uint8Array} archive @returns {{blocks: Block[], sealed: boolean}} */
function parseArchive(archive) {
  let offset = 0;
  /** @param {boolean} condition */
  const expect = (condition) => {
    if (!condition) throw new Refusal("What the host sent is cut short, or is not a pad.");
  };
  /** @param {number} length @returns {Uint8Array} that many bytes, which a line feed must follow */
  const take = (length) => {
    expect(length >= 0 && archive[offset + length] === LINE_FEED);
    offset += length + 1;
    return archive.subarray(offset - length - 1, offset - 1);
  };
  const takeLine = () => new TextDecoder().decode(take(archive.subarray(offset, offset + MAX_LINE_BYTES).indexOf(LINE_FEED)));

  expect(takeLine() === "padlock-archive/1");
  const manifest = parseJSON(takeLine());
  expect(Number.isInteger(manifest?.block_count) && manifest.block_count >= 0 && manifest.block_count <= MAX_BLOCKS);
  const blocks = Array.from({ length: manifest.block_count }, () => {
    const [, size, hash] = /^(\d+) ([0-9a-f]{64}) -?\d+ /.exec(takeLine()) ?? [];
    expect(Number(size) <= MAX_BLOCK_BYTES);
    return { hash, payload: take(Number(size)) };
  });
  expect(offset === archive.length);
  return { blocks, sealed: manifest.state === "sealed" };
}

/** @param {string} text @returns {Record<string, unknown> | null} null if the text is not JSON */
export function parseJSON(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

// A verified pad as the page draws it, whether the browser or `padlock open` did the verifying.

import { decode, parseJSON } from "./bytes.js";

// The items that `padlock attest` puts in a result, as task/evidence.go names them.
export const NOTE_FILE = "padlock-note.md";
export const SUMMARY_FILE = "padlock-changes.txt";
export const DIFF_FILE = "padlock-changes.diff";
export const OUTPUT_FILE = "padlock-output.txt";
const MAX_ATTESTATION_BYTES = 65536;

/** @typedef {(start: number, end: number) => Promise<Uint8Array>} Read */
/** @typedef {{kind: "text" | "file" | "exec", path?: string, size: number}} Listed */
/**
 * @typedef {object} Signature
 * @property {"vouched" | "unknown" | "changed" | "unchecked"} standing whether the key is known to be the writer's
 * @property {string} fingerprint
 * @property {string} time
 */
/**
 * @typedef {object} Outline what a verifier found
 * @property {string} envelope as it was written
 * @property {Listed[]} items
 * @property {Signature | null} signature
 * @property {string} head
 * @property {{hash: string, size: number, role: string}[]} chain
 * @property {boolean} [locked] the pad is encrypted, and was not opened
 * @property {boolean} [decrypted]
 * @property {Status} [status] the claim, if `padlock open` has judged it
 */
/**
 * @typedef {object} Envelope
 * @property {string} task_id
 * @property {string} from_agent
 * @property {string} to_agent
 * @property {string[]} constraints
 * @property {number | null} budget_usd
 * @property {string[] | null} [allowed_paths]
 * @property {unknown} [check_command]
 * @property {unknown} [base_commit]
 * @property {unknown} [base_included]
 * @property {{kind?: unknown}} [padlock_thread]
 */
/**
 * @typedef {object} Readable
 * @property {string} name
 * @property {number} size
 * @property {Read} read stops at the end of the bytes
 * @property {() => Promise<import("./markdown.js").Tree>} [markdown] is offered only by `padlock open`
 */
/** @typedef {Listed & Readable} Item */
/** @typedef {"completed" | "failed" | "failed_dirty"} Status */
/**
 * @typedef {object} Claim what a result says of its run
 * @property {Status} status
 * @property {string} [flaw] why a claim that may speak of success is shown as failed
 * @property {string} command
 * @property {string} outcome such as "exit 1, 40 passed, 2 failed"
 * @property {string} commit
 * @property {string} runtime
 * @property {string[]} dirty
 */
/**
 * @typedef {object} Pad
 * @property {Outline} outline
 * @property {Envelope} envelope
 * @property {Item[]} items
 * @property {number} size of all items
 * @property {Read} read reads the items as one run of bytes
 * @property {Claim | null} claim null unless the pad is an attested result
 */

/**
 * @param {Outline} outline
 * @param {Read} read
 * @param {(position: number) => Promise<import("./markdown.js").Tree>} [markdown]
 * @returns {Promise<Pad>}
 */
export async function assemble(outline, read, markdown) {
  const taken = new Set(outline.items.map((item) => item.path?.split("/")[0].toLowerCase()));
  let size = 0;
  let texts = 0;
  function nameText() {
    do texts++; while (taken.has(`text-${texts}.txt`));
    return `text-${texts}.txt`;
  }
  const items = outline.items.map((listed, position) => {
    const offset = size;
    size += listed.size;
    /** @type {Read} */
    const readItem = (start, end) => read(offset + start, offset + Math.min(end, listed.size));
    const name = listed.path ?? nameText();
    return { ...listed, name, read: readItem, markdown: markdown && (() => markdown(position)) };
  });
  const claim = await readClaim(items[0], outline.status);
  return { outline, envelope: JSON.parse(outline.envelope), items, size, read, claim };
}

/** @param {Pad} pad @param {string} path @returns {Item | undefined} */
export const find = (pad, path) => pad.items.find((item) => item.path === path);

/** @param {unknown} value @returns {string} "" unless the value is a string */
export const asText = (value) => (typeof value === "string" ? value : "");

/**
 * Like task.StatusOf, it counts only a well-formed claim of success that agrees with its own run.
 * @param {Item | undefined} first @param {Status} [judged] @returns {Promise<Claim | null>}
 */
async function readClaim(first, judged) {
  const fits = first && first.size <= MAX_ATTESTATION_BYTES;
  const bytes = fits ? await first.read(0, first.size) : new Uint8Array();
  const written = parseJSON(new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes));
  if (written?.status === undefined || written.canonical_ref === undefined) return null;
  const { exit_code: exitCode, tests_passed: passed, tests_failed: failed, test_command } = written.verification ?? {};
  const commit = asText(written.canonical_ref?.commit_sha);
  const readable = decode(bytes) !== null && ["", "padlock.attestation.v1"].includes(written.schema ?? "") &&
    ["completed", "failed", "failed_dirty"].includes(written.status) && /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(commit) &&
    exitCode >= 0 && [exitCode, passed ?? 0, failed ?? 0].every(Number.isInteger);
  const contradicted = written.status === "completed" && Boolean(exitCode || failed);
  const status = judged ?? (readable && !contradicted ? written.status : "failed");
  let flaw;
  if (readable && contradicted) flaw = "The result says that it completed, but its own run failed.";
  else if (!readable || status !== written.status) flaw = "Its attestation is malformed.";
  const counts = readable && passed != null && failed != null ? `, ${passed} passed, ${failed} failed` : "";
  return {
    status, flaw, commit, command: asText(test_command), outcome: readable ? `exit ${exitCode}${counts}` : "",
    runtime: asText(written.environment?.runtime),
    dirty: Array.isArray(written.dirty_paths) ? written.dirty_paths.map(asText) : [],
  };
}

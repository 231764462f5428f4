// Talks to `padlock open`, which has verified and decrypted whatever it hands over.

import { fill, slot, visible } from "./dom.js";
import { Obstacle, Refusal } from "./errors.js";
import { assemble } from "./pad.js";

const RETRY_MILLISECONDS = 3000;

/**
 * @typedef {object} Summary one task, as task.Summary gives it
 * @property {string} task_id
 * @property {string} pad_id
 * @property {"sender" | "worker"} role
 * @property {string} from
 * @property {string} to
 * @property {"waiting" | "taken" | "done" | "failed" | "cancelled"} state
 * @property {string} [ending]
 * @property {string} [holder]
 * @property {string} [problem]
 * @property {boolean} unread
 * @property {number} message_count
 * @property {number} created_at
 * @property {number} updated_at
 */
/** @typedef {{me: string, tasks: Summary[], more: boolean, stamp: string}} Board */

/** @param {string} path @param {RequestInit} [options] @returns {Promise<Response>} */
async function request(path, options) {
  const response = await fetch(`../api/${path}`, options).catch(() => {
    throw new Obstacle("No answer", "padlock open has stopped. Run it again, and use the new address that it prints.");
  });
  if (response.ok) return response;
  const { verdict, detail } = await response.json();
  const sentence = detail.replace(/[^.]$/, "$&.");
  throw verdict ? new Refusal(sentence) : new Obstacle("This could not be opened", sentence);
}

/** @param {string} path @param {AbortSignal} [signal] @returns {Promise<any>} */
export const get = async (path, signal) => (await request(path, { signal })).json();

/** @param {string} path @param {object} body @returns {Promise<any>} */
export const post = async (path, body = {}) =>
  (await request(path, { method: "POST", body: JSON.stringify(body) })).json();

/** @param {string} path @returns {import("./pad.js").Read} */
export const reader = (path) => async (start, end) => {
  if (start >= end) return new Uint8Array();
  const response = await request(path, { headers: { Range: `bytes=${start}-${end - 1}` } });
  return new Uint8Array(await response.arrayBuffer());
};

/** @param {string} work @param {number} seq @returns {Promise<import("./pad.js").Pad>} */
export async function loadPad(work, seq) {
  const path = `work/${work}/pads/${seq}`;
  return assemble(await get(path), reader(`${path}/content`), (position) => get(`${path}/markdown/${position}`));
}

/**
 * Calls onChange with the member's tasks, now and whenever they change. Each request is held until there is
 * news. A hidden tab holds none, because a browser allows only six connections to one host.
 * @param {(board: Board) => Promise<void> | void} onChange
 * @returns {Promise<never>} fails only if the first request does, or if something fails verification
 */
export async function watch(onChange) {
  let holding = new AbortController();
  document.addEventListener("visibilitychange", () => holding.abort());
  for (let stamp = "", started = false; ;) {
    if (started && document.hidden) {
      await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    }
    holding = new AbortController();
    try {
      /** @type {Board} */
      const board = await get(`tasks?stamp=${encodeURIComponent(stamp)}`, holding.signal);
      if (board.stamp !== stamp) await onChange(board);
      [stamp, started] = [board.stamp, true];
      fill(slot("host"), `${board.me} · live`);
      fill(slot("stale"));
    } catch (error) {
      if (holding.signal.aborted) continue;
      if (!started || !(error instanceof Obstacle)) throw error;
      stamp = "";
      fill(slot("host"), "not live");
      fill(slot("stale"), `This page may be out of date: ${visible(error.message)}`);
      await new Promise((retry) => setTimeout(retry, RETRY_MILLISECONDS));
    }
  }
}

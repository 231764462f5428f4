// Reads the link in the address bar, and the pad from the daemon that serves this page.

import { Obstacle } from "./errors.js";

const DEMO_ID = "demo-pad-v1";

/** @type {Record<number, [title: string, advice: string]>} */
const OBSTACLES = {
  401: ["This ticket does not work", "It is wrong or has been revoked. Ask the sender for a new link."],
  403: ["This link has been used", "Its lease is over. Ask the sender for a new link."],
  404: ["No such pad", "This host has no pad with that id. Copy the whole link again."],
  410: ["This pad was deleted", "It expired or was removed. Ask the sender to send it again."],
};

/** @typedef {{padID: string, ticket: string, head: string}} Link */

/** @param {Location} address @returns {Link} */
export function parseLink(address) {
  const fragment = new URLSearchParams(address.hash.slice(1));
  const padID = address.pathname.split("/").at(-1) ?? "";
  const link = { padID, ticket: fragment.get("t") ?? "", head: fragment.get("h") ?? "" };
  if (fragment.has("k")) {
    throw new Obstacle("This link holds a decryption key",
      "It was not meant for a browser: a dishonest host could have read the key just now. " +
      "Tell the sender, and open links that start with padlock+ only with padlock open or padlock receive.");
  }
  const hasTicket = /^[!-~]+$/.test(link.ticket) || (link.padID === DEMO_ID && link.ticket === "");
  const repeats = fragment.getAll("t").length > 1 || fragment.getAll("h").length > 1;
  if (!hasTicket || repeats || !/^[0-9a-f]{64}$/.test(link.head)) {
    throw new Obstacle("This link is incomplete",
      "It must end in #t=, a ticket, &h= and 64 hex digits. Copy the whole link again.");
  }
  return link;
}

/** @param {Link} link @param {"GET" | "HEAD"} method @returns {Promise<Response>} */
async function requestExport(link, method) {
  const headers = new Headers(link.ticket ? { Authorization: `Bearer ${link.ticket}` } : {});
  const address = `../v1/pads/${link.padID}/export`;
  const response = await fetch(address, { method, headers, cache: "no-store", redirect: "error" })
    .catch(connectionFailed);
  if (!response.ok) {
    const [title, advice] = OBSTACLES[response.status] ??
      [`The host answered ${response.status}`, "Reload the page to try again."];
    throw new Obstacle(title, advice);
  }
  return response;
}

/** @returns {never} */
function connectionFailed() {
  throw new Obstacle("The connection failed", "Check your network, and reload the page to try again.");
}

/** @param {Response} response @returns {Date | null} */
function leaseEnd(response) {
  const seconds = response.headers.get("X-Lease-Expires-At");
  return seconds ? new Date(Number(seconds) * 1000) : null;
}

/**
 * Asks with HEAD, which opens no lease.
 * @param {Link} link @returns {Promise<boolean>}
 */
export async function wouldStartLease(link) {
  const response = await requestExport(link, "HEAD");
  return link.padID !== DEMO_ID && response.headers.get("X-Ticket-Type") !== "read_unlimited" && !leaseEnd(response);
}

/**
 * @param {Link} link
 * @param {(received: number) => void} onProgress
 * @returns {Promise<{next: import("./chain.js").Source, leaseEnd: Date | null}>} the bytes are not yet verified
 */
export async function download(link, onProgress) {
  const response = await requestExport(link, "GET");
  const reader = response.body?.getReader() ?? connectionFailed();
  let received = 0;
  async function next() {
    const { value } = await reader.read().catch(connectionFailed);
    received += value?.length ?? 0;
    onProgress(received);
    return value;
  }
  return { next, leaseEnd: leaseEnd(response) };
}

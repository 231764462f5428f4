// The top of a page: the task's name, who signed, and what the result claims. The pad's integrity and
// the worker's claim are drawn apart, since an intact pad can report a failure.

import { button, code, element, fill, formatTime, jumpTo, named, slot, visible } from "./dom.js";
import { asText } from "./pad.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./pad.js").Pad} Pad */

/** @type {Record<import("./pad.js").Status, [tone: Tone, title: string]>} */
const CLAIMS = {
  completed: ["good", "Claims: passed"],
  failed: ["bad", "Claims: failed"],
  failed_dirty: ["wary", "Claims: dirty, not passed"],
};

/** @typedef {"good" | "bad" | "wary" | "plain"} Tone */

/** @param {Tone} tone @param {string} title @param {...Child} details @returns {HTMLElement} */
export const tile = (tone, title, ...details) =>
  element(`div.tile.${tone}`, element("div", element("strong", title), element("div", ...details)));

/** @param {Pad} pad */
export function showTitle({ envelope }) {
  document.title = `${visible(envelope.task_id)} · Padlock`;
  fill(slot("title"), element("h1", visible(envelope.task_id)), element("p.route",
    element("span.muted", "from"), named(envelope.from_agent), element("span.muted", "to"), named(envelope.to_agent)));
}

/** @param {Pad} pad @returns {HTMLElement} one sentence on who wrote the pad */
export function signer({ outline: { signature, locked }, envelope }) {
  const writer = named(envelope.from_agent);
  if (locked) return element("p", "Any signature is inside the encryption.");
  if (!signature) return element("p", element("b", "Not signed,"), " so its names are only claimed.");
  const key = element("span.key", signature.fingerprint);
  const time = formatTime(signature.time);
  switch (signature.standing) {
    case "vouched":
      return element("p", element("b", "Signed by ", writer, ","), ` whose key you trust, ${time}.`);
    case "changed":
      return element("p.bad", element("b", "Not signed by the key that you pinned for ", writer, "."),
        " Someone may be posing as them. ", key);
    case "unknown":
      return element("p", element("b", "Signed by a key that is not vouched for,"), ` ${time}. `, key);
    default:
      return element("p", "This browser cannot check its kind of signature. Treat the pad as unsigned.");
  }
}

/** @param {Pad} pad @returns {HTMLElement | null} null unless the pad is a result */
export function claimTile({ claim, envelope }) {
  if (!claim) {
    const kind = asText(envelope.padlock_thread?.kind);
    if (kind !== "done" && kind !== "failed") return null;
    return tile(kind === "done" ? "plain" : "bad", `Claims: ${kind}`, "The worker says so, and attests no test run.");
  }
  const [tone, title] = CLAIMS[claim.status];
  const meaning = claim.status === "failed_dirty"
    ? "The files differed from the commit, so the run proves nothing about it."
    : "This is the worker's word.";
  const command = claim.command.length > 80 ? `${claim.command.slice(0, 80)}…` : claim.command;
  return tile(tone, title, element("p", command && code(command), " ", claim.outcome),
    element("p", claim.flaw ?? meaning));
}

/**
 * Shows the cards, under a bar that jumps to each.
 * @param {Child[]} children
 */
export function showCards(children) {
  const cards = children.flatMap((child) => (child instanceof HTMLElement ? child : []));
  const links = cards.flatMap((target) =>
    (target.ariaLabel ? button("button", target.ariaLabel, () => jumpTo(target)) : []));
  const bar = Object.assign(element("nav.jump", ...links), { ariaLabel: "Sections" });
  fill(slot("content"), links.length > 2 && bar, ...cards);
}

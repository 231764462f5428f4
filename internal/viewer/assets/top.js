// The top of a page: the task's name, who signed, and what the result claims. The pad's integrity and
// the worker's claim are drawn apart, since an intact pad can report a failure.

import { button, code, element, fill, formatTime, jumpTo, named, shorten, slot, visible } from "./dom.js";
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
  document.title = `${visible(shorten(envelope.task_id))} · Padlock`;
  fill(slot("title"), element("h1", named(envelope.task_id)), element("p.route",
    element("span.muted", "from"), named(envelope.from_agent), element("span.muted", "to"), named(envelope.to_agent)));
}

/** @param {Pad[]} pads one, or a task and its result @returns {HTMLElement[]} who wrote them */
export function signers(pads) {
  if (pads.length < 2 || pads.some((pad) => pad.outline.signature?.standing !== "vouched")) {
    return pads.map((pad, i) => element("p", pads.length > 1 && ["Task: ", "Result: "][i], ...signer(pad)));
  }
  const [sender, worker] = pads.map((pad) => named(pad.envelope.from_agent));
  return [element("p", element("b", "Signed by ", sender, " and ", worker, ","), " whose keys you trust.")];
}

/** @param {Pad} pad @returns {Child[]} */
function signer({ outline: { signature, locked }, envelope }) {
  const writer = named(envelope.from_agent);
  if (locked) return ["Any signature is inside the encryption."];
  if (!signature) return [element("b", "Not signed,"), " so its names are only claimed."];
  const key = element("span.key", signature.fingerprint);
  const time = formatTime(signature.time);
  switch (signature.standing) {
    case "vouched":
      return [element("b", "Signed by ", writer, ","), ` whose key you trust, on ${time}.`];
    case "changed":
      return [element("b.bad", "Not signed by the key that you pinned for ", writer, "."),
        " Someone may be posing as them. ", key];
    case "unknown":
      return [element("b", "Signed"), ` on ${time} by a key that is not vouched for here: `, key];
    default:
      return ["This browser cannot check its kind of signature. Treat the pad as unsigned."];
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
  return tile(tone, title, element("p", claim.command && code(shorten(claim.command)), " ", claim.outcome),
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

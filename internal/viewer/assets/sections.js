// Draws a verified pad: its envelope, items and chain.

import { disclosure, element, formatSize, pagedList, plural, visible } from "./dom.js";
import { itemList, preview } from "./items.js";

/** @typedef {import("./chain.js").Block} Block */
/** @typedef {import("./handoff.js").Handoff} Handoff */

/** @param {Handoff} handoff @param {Block[]} blocks @returns {HTMLElement[]} */
export function sections(handoff, blocks) {
  const chain = chainSection(blocks, handoff.roles);
  if (!handoff.envelope) return [encryptedSection(), chain];
  return [envelopeSection(handoff, blocks[0].payload), itemSection(handoff.items), chain];
}

/** @param {string} title @param {string} aside @returns {HTMLElement} */
const heading = (title, aside) => element("h2", title, element("span.muted", aside));

/** @returns {HTMLElement} */
const encryptedSection = () => element("section.card.padded.envelope",
  element("h1", "Encrypted handoff"),
  element("p", "Neither this host nor this page can read it. Open it with ",
    element("code", "padlock receive"), " and the key that it was encrypted to."));

/** @param {Handoff} handoff @param {Uint8Array} source block 0 @returns {HTMLElement} */
function envelopeSection({ envelope, signature }, source) {
  /** @type {[string, HTMLElement | string | false][]} */
  const facts = [
    ["Constraints", envelope.constraints.length > 0 && pagedList("ul", envelope.constraints, (text) => element("li", visible(text)))],
    ["May change", allowedPaths(envelope.allowed_paths)],
    ["Budget", envelope.budget_usd !== null && `${envelope.budget_usd} USD`],
    ["Signature", describeSignature(signature)],
  ];
  return element("section.card.envelope",
    element("div.padded",
      element("h1", visible(envelope.task_id)),
      element("p.route", element("span.muted", "from"), element("bdi", visible(envelope.from_agent)),
        element("span.muted", "to"), element("bdi", visible(envelope.to_agent))),
      element("dl", ...facts.filter(([, value]) => value).flatMap(([name, value]) => [element("dt", name), element("dd", value)]))),
    disclosure(element("summary.muted", "The whole envelope, as written"), () => preview(source)));
}

/** @param {string[] | null | undefined} patterns @returns {HTMLElement | string} */
function allowedPaths(patterns) {
  if (!patterns) return "Any file";
  if (patterns.length === 0) return "No file";
  return pagedList("div.paths", patterns, (pattern) => element("code", visible(pattern)));
}

/** @param {Handoff["signature"]} signature @returns {HTMLElement | string} */
function describeSignature(signature) {
  if (!signature) return "None, so the names above are only claimed";
  if (!signature.checked) return "Not checked: this browser cannot check that kind of key. Treat the pad as unsigned.";
  return element("div", element("code", signature.fingerprint),
    element("p.muted", `Valid, dated ${signature.time}. The key is not vouched for: this page does not know whose it is.`));
}

/** @param {Handoff["items"]} items @returns {HTMLElement} */
function itemSection(items) {
  const size = items.reduce((sum, item) => sum + item.bytes.length, 0);
  return element("section.card", heading("Contents", `${plural(items.length, "item")}, ${formatSize(size)}`),
    items.length > 0 ? itemList(items) : element("p.note", "The pad holds only its envelope."));
}

/** @param {Block[]} blocks @param {string[]} roles @returns {HTMLElement} */
function chainSection(blocks, roles) {
  const list = pagedList("ol.chain", blocks, (block, seq) => element("li",
    element("span.seq", String(seq)), element("span.role", roles[seq]),
    element("span.hash", block.hash), element("span.size", formatSize(block.payload.length))));
  const head = element("p.note.head", "Head, as in the link ", element("code", blocks.at(-1).hash));
  return element("section.card", heading("Chain", plural(blocks.length, "block")), list, head);
}

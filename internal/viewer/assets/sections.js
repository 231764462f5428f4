// The cards of a pad's page: the task, the note, the test, the changes and the chain.

import { diffView } from "./changes.js";
import { action, card, code, disclosure, element, formatSize, later, pagedList, plural, visible } from "./dom.js";
import { preview, wordsOf } from "./items.js";
import { asText, DIFF_FILE, find, OUTPUT_FILE, SUMMARY_FILE } from "./pad.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./pad.js").Pad} Pad */

/** @param {[string, Child][]} facts @returns {Child} a list of the facts that have a value */
function factList(facts) {
  const rows = facts.flatMap(([name, value]) => (value ? [element("dt", name), element("dd", value)] : []));
  return rows.length > 0 && element("dl", ...rows);
}

/** @param {string[]} paths @returns {HTMLElement} */
const pathList = (paths) => pagedList("div.paths", paths, code);

/** @param {Pad} pad @returns {HTMLElement} */
export function taskCard(pad) {
  const { constraints, allowed_paths: allowed, budget_usd: budget, padlock_thread: place } = pad.envelope;
  const [check, base] = [asText(pad.envelope.check_command), asText(pad.envelope.base_commit)];
  const isReply = place && place.kind !== "task";
  const included = pad.envelope.base_included === true && " with the code";
  return card(isReply ? "Message" : "Task", "", ...wordsOf(pad).map(preview), factList([
    ["Constraints", constraints.length > 0 && pagedList("ul", constraints, (text) => element("li", visible(text)))],
    ["May change", allowed ? (allowed.length > 0 ? pathList(allowed) : "No file") : !isReply && "Any file"],
    ["Must pass", check && code(check)],
    ["Starts from", base && element("span", code(base.slice(0, 12)), included)],
    ["Budget", budget !== null && `${budget} USD`],
  ]));
}

/** @param {Pad} pad @returns {Child} */
export function noteCard(pad) {
  const words = wordsOf(pad);
  return words.length > 0 && card("Note", "from the worker", ...words.map(preview));
}

/** @param {Pad} pad @returns {Child} */
export function testCard(pad) {
  const { claim } = pad;
  const output = find(pad, OUTPUT_FILE);
  // The end of a passing run's output says little, so it gets less room.
  const log = output && element(claim?.status === "completed" ? "div.brief" : "div", preview(output));
  return claim && card("Test", "as the worker reports it", factList([
    ["Command", claim.command && element("span", code(claim.command), " ", claim.outcome)],
    ["At commit", claim.commit && element("span", code(claim.commit.slice(0, 12)), " ", visible(claim.runtime))],
    ["Uncommitted", claim.dirty.length > 0 && pathList(claim.dirty)],
  ]), log ?? element("p.note", "The command's output was not sent."));
}

/** @param {Pad} pad @returns {Child} the changes as the result itself describes them */
export function suppliedChangesCard(pad) {
  const [diff, summary] = [find(pad, DIFF_FILE), find(pad, SUMMARY_FILE)];
  const body = diff ? later(diffView(diff)) : summary && preview(summary);
  return pad.claim && body && card("Changes", "the worker's word", element("p.note.caveat",
    `The worker supplied this ${diff ? "diff" : "summary, and no diff"}. It may differ from the commits, which `,
    code("padlock open"), " shows when you run it in a checkout."), body);
}

/** @param {string} title @param {Pad} pad @returns {HTMLElement} the envelope and the hashes, folded away */
export function chainCard(title, { outline }) {
  const summary = element("summary", element("b", title), element("span.size", plural(outline.chain.length, "block")));
  return element("section.card", disclosure(summary, () => element("div",
    element("pre", visible(outline.envelope)),
    pagedList("ol.chain", outline.chain, (block, seq) => element("li",
      element("span.seq", String(seq)), element("span.role", visible(block.role)),
      element("span.hash", block.hash), element("span.size", formatSize(block.size)))),
    element("p.note.head", outline.decrypted ? "Head of the encrypted pad " : "Head ", code(outline.head)))));
}

/** @param {string} link @returns {HTMLElement} */
export function lockedCard(link) {
  // The link goes inside single quotes, which must not be ended by one of its own.
  const command = `padlock open '${link.replaceAll("'", "%27")}'`;
  const copy = action("button", "Copy the command", async () => {
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  });
  return card("Read it on your own machine", "",
    element("p.padded", "Neither this host nor this page can read this pad. This command decrypts it with your key, " +
      "and shows it in your browser. If the link that you were sent starts with ", code("padlock+"),
    ", use that one: it holds the key."),
    element("pre", command), element("div.tools", copy));
}

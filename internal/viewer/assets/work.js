// A task with its result and its thread, or the pads of links, as `padlock open` shows them.

import { get, loadPad, watch } from "./api.js";
import { standing, stateBadge } from "./board.js";
import { element, fill, showVerdict, slot } from "./dom.js";
import { attachmentsOf, filesCard } from "./items.js";
import { drawReview } from "./review.js";
import { chainCard, noteCard, suppliedChangesCard, taskCard, testCard } from "./sections.js";
import { Thread } from "./thread.js";
import { claimTile, showCards, showTitle, signers } from "./top.js";

/** @typedef {import("./pad.js").Pad} Pad */
/** @typedef {{kind: string, from: string, signed_at: string, total_bytes: number}} Message */
/**
 * @typedef {object} Work
 * @property {import("./api.js").Summary} [summary] is absent for links
 * @property {Message[]} messages
 * @property {number} task the position of the task's pad, or -1
 * @property {number} result the position of the current result, or -1
 * @property {boolean} reviewable
 * @property {string[]} actions what the user may do: "reply", "reopen" and "cancel"
 */

/** @param {string} id a task's pad, or "link" */
export async function showWork(id) {
  showVerdict("working", "Fetching and verifying");
  /** @type {Work} */
  let work = await get(`work/${id}`);
  const thread = work.summary && new Thread(id, () => refresh());
  const state = element("span.standing");
  await draw(id, work, thread?.node);

  // One refresh runs at a time, so that an older answer never replaces a newer one.
  let refreshing = Promise.resolve();
  function refresh() {
    refreshing = refreshing.catch(() => {}).then(async () => {
      const [latest, focused] = [await get(`work/${id}`), document.activeElement];
      if (latest.result !== work.result) await draw(id, latest, thread?.node);
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
      work = latest;
      showThread();
    });
    return refreshing;
  }
  function showThread() {
    if (!work.summary || !thread) return;
    fill(state, stateBadge(work.summary), element("span.muted", standing(work.summary)));
    slot("title").querySelector(".route")?.prepend(state);
    thread.update(work);
  }
  if (!thread) return;
  fill(slot("back"), Object.assign(element("a", "All tasks"), { href: "../board/" }));
  showThread();
  await watch(async ({ tasks }) => {
    const listed = tasks.find((task) => task.pad_id === id);
    if (!listed || JSON.stringify(listed) !== JSON.stringify(work.summary)) await refresh();
  });
}

/** @param {string} id @param {Work} work @param {HTMLElement} [thread] */
async function draw(id, work, thread) {
  const [task, result] = await Promise.all([work.task, work.result].map((seq) => (seq < 0 ? null : loadPad(id, seq))));
  const pads = [task, result].flatMap((pad) => pad ?? []);
  const claim = result && claimTile(result);
  const review = work.reviewable ? drawReview(id, work.result, result) : null;
  /** @param {string} title @param {Pad} pad */
  const of = (title, pad) => (pads.length > 1 ? `${title} of the ${pad === task ? "task" : "result"}` : title);
  showTitle(pads[0]);
  fill(slot("claim"), claim, review?.tile);
  showCards([
    task && taskCard(task), result && noteCard(result), result && testCard(result), review?.checks,
    review?.changes ?? (result && suppliedChangesCard(result)), thread,
    ...pads.map((pad) => (!thread || attachmentsOf(pad).length > 0) && filesCard(of("Files", pad), pad)),
    ...pads.map((pad) => chainCard(of("Envelope and chain", pad), pad)),
  ]);
  const isDoubted = pads.some((pad) => pad.outline.signature?.standing === "changed");
  const decrypted = pads.some((pad) => pad.outline.decrypted);
  showVerdict(isDoubted ? "unchecked" : "verified", isDoubted ? "Intact, but from another key" : "Intact",
    ...signers(pads), element("p", `Verified${decrypted ? " and decrypted" : ""} on this machine.`));
}

// A task with its result and its thread, or the pads of links, as `padlock open` shows them.

import { get, loadPad, post, reader, watch } from "./api.js";
import { standing, stateBadge } from "./board.js";
import { diffView } from "./changes.js";
import { card, code, element, fill, later, plural, showVerdict, slot, visible } from "./dom.js";
import { Refusal, showFailure } from "./errors.js";
import { chainCard, filesCard, noteCard, suppliedChangesCard, taskCard, testCard } from "./sections.js";
import { Thread } from "./thread.js";
import { claimTile, showCards, showTitle, signer, tile } from "./top.js";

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
/**
 * @typedef {object} Review
 * @property {{name: string, outcome: "passed" | "failed" | "unknown" | "skipped", detail: string}[]} checks
 * @property {import("./changes.js").Change[] | null} changes null if the commits could not be measured
 * @property {string[] | null} out_of_scope
 * @property {string[]} [out_of_scope_in_history]
 * @property {number} diff_bytes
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
    task && taskCard(task), result && noteCard(result), result && testCard(result), review?.checks, review?.changes,
    thread, ...pads.map((pad) => (!thread || pad.items.some((item) => item.path)) && filesCard(of("Files", pad), pad)),
    ...pads.map((pad) => chainCard(of("Envelope and chain", pad), pad)),
  ]);
  const isDoubted = pads.some((pad) => pad.outline.signature?.standing === "changed");
  const decrypted = pads.some((pad) => pad.outline.decrypted);
  showVerdict(isDoubted ? "unchecked" : "verified", isDoubted ? "Intact, but from another key" : "Intact",
    ...pads.map(signer), element("p", `Verified${decrypted ? " and decrypted" : ""} on this machine.`));
}

/**
 * Starts review's checks, and returns the parts of the page that their report fills.
 * @param {string} id @param {number} seq @param {Pad | null} result
 * @returns {{tile: HTMLElement, checks: HTMLElement, changes: HTMLElement}}
 */
function drawReview(id, seq, result) {
  const summary = element("div", tile("plain", "Checking", "Comparing the result with your checkout."));
  const changes = card("Changes", "");
  /** @param {import("./dom.js").Child} source a card whose content takes the place of the empty one's */
  function showChanges(source) {
    const content = source || card("Changes", "", element("p.note", "There is no diff to show."));
    if (content instanceof Element) fill(changes, ...content.children);
  }
  const list = post(`work/${id}/review`, { result: seq }).then((/** @type {Review} */ review) => {
    const diff = { name: "diff", size: review.diff_bytes, read: reader(`work/${id}/review/${seq}/diff`) };
    const known = { changes: review.changes ?? [], outOfScope: review.out_of_scope ?? [] };
    const real = () => (diff.size > 0 ? later(diffView(diff, known)) : element("p.note", "No file was changed."));
    showChanges(review.changes ? card("Changes", "computed here from the real commits", real())
      : result && suppliedChangesCard(result));
    fill(summary, reviewTile(review));
    return checkList(review);
  }, (error) => {
    if (error instanceof Refusal) showFailure(error);
    showChanges(result && suppliedChangesCard(result));
    fill(summary, tile("plain", "Not reviewed", "The checks need a checkout of the project."));
    return element("p.note", `No checks were made: ${visible(error.message)}`);
  });
  return { tile: summary, checks: card("Checks", "made on this machine", later(list)), changes };
}

/** @param {Review} review @returns {HTMLElement} */
function reviewTile({ checks, out_of_scope_in_history: hidden }) {
  const [failed, unknown, passed] = ["failed", "unknown", "passed"]
    .map((outcome) => checks.filter((check) => check.outcome === outcome).map((check) => check.name));
  if (failed.length > 0) return tile("bad", `${plural(failed.length, "check")} failed`, failed.join(", "));
  if (unknown.length > 0) return tile("wary", "Review incomplete", `Could not check: ${unknown.join(", ")}`);
  if (hidden) return tile("wary", "Cannot be merged", "An earlier commit changed files outside the scope.");
  return tile("good", `${plural(passed.length, "check")} passed`,
    "The test was not run again. ", code("padlock review --rerun"), " does that.");
}

/** @param {Review} review @returns {HTMLElement} */
const checkList = ({ checks, out_of_scope_in_history: hidden }) => element("ul.checks",
  ...checks.map(({ name, outcome, detail }) =>
    element(`li.${outcome}`, element("b", name), element("span.outcome", outcome), element("span", visible(detail)))),
  hidden && element("li.unknown", element("b", "history"), element("span.outcome", "warning"),
    element("span", `changed outside the scope, and changed back: ${visible(hidden.slice(0, 20).join(", "))}`)));

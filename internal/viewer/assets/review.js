// The checks and the diff that `padlock open` makes from the user's own checkout.

import { post, reader } from "./api.js";
import { diffView } from "./changes.js";
import { card, code, disclosure, element, fill, later, plural, visible } from "./dom.js";
import { Refusal, showFailure } from "./errors.js";
import { suppliedChangesCard } from "./sections.js";
import { tile } from "./top.js";

/** @typedef {{name: string, outcome: "passed" | "failed" | "unknown" | "skipped", detail: string}} Check */
/**
 * @typedef {object} Review
 * @property {Check[]} checks
 * @property {import("./changes.js").Change[] | null} changes null if the commits could not be measured
 * @property {string[] | null} out_of_scope
 * @property {string[]} [out_of_scope_in_history]
 * @property {string} [note]
 * @property {string} [output]
 * @property {number} diff_bytes
 * @property {boolean} diff_whole
 */

/**
 * Starts review's checks, and returns the parts of the page that their report fills.
 * @param {string} id @param {number} seq
 * @param {import("./pad.js").Pad | null} result null if the result was forwarded inside the task
 * @returns {{tile: HTMLElement, checks: HTMLElement, changes: HTMLElement}}
 */
export function drawReview(id, seq, result) {
  const summary = element("div", tile("plain", "Checking", "Comparing the result with your checkout."));
  const changes = card("Changes", "", element("p.note", "Reading…"));
  /** @param {import("./dom.js").Child} source a card whose content takes the place of the empty one's */
  function showChanges(source) {
    const content = source || card("Changes", "", element("p.note", "There is no diff to show."));
    if (content instanceof Element) fill(changes, ...content.children);
  }
  const list = post(`work/${id}/review`, { result: seq }).then((/** @type {Review} */ review) => {
    const diff = { name: "diff", size: review.diff_bytes, read: reader(`work/${id}/review/${seq}/diff`) };
    showChanges(review.changes ? realChangesCard(review, diff) : result && suppliedChangesCard(result));
    fill(summary, reviewTile(review));
    return element("div", checkList(review),
      !result && folded("The worker's note", review.note), !result && folded("The worker's output", review.output));
  }, (error) => {
    if (error instanceof Refusal) showFailure(error);
    showChanges(result && suppliedChangesCard(result));
    fill(summary, tile("plain", "Not reviewed", "No checks were made. They need a checkout of the project."));
    return element("p.note", `No checks were made: ${visible(error.message)}`);
  });
  return { tile: summary, checks: card("Checks", "made on this machine", later(list)), changes };
}

/** @param {string} title @param {string} [text] @returns {import("./dom.js").Child} */
const folded = (title, text) => text && disclosure(element("summary", title), () => element("pre", visible(text)));

/** @param {Review} review @param {import("./pad.js").Readable} diff @returns {HTMLElement} */
function realChangesCard({ changes, out_of_scope: outside, diff_whole: isWhole }, diff) {
  const known = { changes: isWhole ? [] : changes ?? [], outOfScope: outside ?? [] };
  return card("Changes", "computed here from the real commits",
    changes?.length ? later(diffView(diff, known)) : element("p.note", "No file was changed."));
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

/** @param {Review} review @returns {HTMLElement} what needs attention, and then the rest folded away */
function checkList({ checks, out_of_scope_in_history: hidden }) {
  const rest = checks.filter(({ outcome }) => outcome === "passed" || outcome === "skipped");
  const problems = checks.filter((check) => !rest.includes(check));
  if (hidden) {
    const detail = `changed outside the scope, and later changed back: ${hidden.slice(0, 20).join(", ")}`;
    problems.push({ name: "history", outcome: "failed", detail });
  }
  const list = (/** @type {Check[]} */ some) => element("ul.checks", ...some.map(({ name, outcome, detail }) =>
    element(`li.${outcome}`, element("b", name), element("span.outcome", outcome), element("span", visible(detail)))));
  const passed = rest.filter((check) => check.outcome === "passed").map((check) => check.name);
  return element("div", problems.length > 0 && list(problems),
    disclosure(element("summary", `Passed: ${passed.join(", ") || "none"}`), () => list(rest)));
}

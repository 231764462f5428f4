// The board: a member's tasks, sent and received, kept up to date.

import { get, watch } from "./api.js";
import { card, code, element, fill, named, plural, searchBox, slot, visible } from "./dom.js";

const CLOCK_MILLISECONDS = 20_000;
/** @type {[unit: string, seconds: number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
/** @type {Record<string, string>} */
export const DEEDS = {
  task: "sent the task", note: "wrote", done: "finished", failed: "reported a failure", reopen: "asked for changes",
};
/** @type {Record<string, string>} */
const ENDINGS = {
  lease_lapsed: "its claim lapsed three times", refused: "its addressee refused it",
  member_removed: "a member was removed", merged: "merged",
};

/** @typedef {import("./api.js").Summary} Summary */

/** @param {Summary} task @returns {HTMLElement} */
export const stateBadge = (task) => element(`span.state.${task.state.replace(/\W/g, "")}`, visible(task.state));

/** @param {Summary} task @returns {string} who holds the task, or why it ended */
export function standing(task) {
  if (task.state === "taken" && task.holder) return `held by ${visible(task.holder)}`;
  return task.ending ? ENDINGS[task.ending] ?? visible(task.ending) : "";
}

/** @param {number} time in seconds since 1970 @returns {string} */
function age(time) {
  const seconds = Date.now() / 1000 - time;
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? [];
  return unit && length ? `${plural(Math.floor(seconds / length), unit)} ago` : "just now";
}

/** One task's row. It lasts as long as the page, so that a change does not take away the keyboard's focus. */
class Row {
  node = Object.assign(document.createElement("a"), { className: "task" });
  last = element("span.last");
  /** The length of the thread when its last message was fetched. */
  fetched = 0;
  inView = false;

  /** @param {Summary} task */
  constructor(task) {
    this.task = task;
    this.node.href = `../work/${encodeURIComponent(task.pad_id)}`;
    new IntersectionObserver((entries) => {
      this.inView = entries[entries.length - 1].isIntersecting;
      this.fetchLast();
    }).observe(this.node);
  }

  /** @param {Summary} task */
  update(task) {
    this.task = task;
    const title = element("b", visible(task.task_id || task.pad_id.slice(0, 12)));
    const route = task.role === "sender" ? ["to ", named(task.to)] : ["from ", named(task.from)];
    fill(this.node, stateBadge(task),
      element("span.what", title, task.unread && element("span.tag.news", "new"), element("span.muted", ...route),
        element("span.muted", standing(task))),
      element("span.size", `sent ${age(task.created_at)}`), this.last);
    if (task.problem) fill(this.last, element("span.bad", `Failed verification: ${visible(task.problem)}`));
    this.fetchLast();
  }

  /** Reading a message means fetching its pad, so only the rows in view do it. */
  async fetchLast() {
    const count = this.task.message_count;
    if (!this.inView || this.task.problem || this.fetched === count) return;
    this.fetched = count;
    const text = await get(`work/${encodeURIComponent(this.task.pad_id)}/last`).then(
      ({ from, kind, text }) => `${from} ${DEEDS[kind]}${text && ": "}${text}`, (error) => error.message);
    if (this.fetched === count) fill(this.last, visible(text.replace(/\s+/g, " ")));
  }
}

/** @returns {Promise<never>} */
export function showBoard() {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  /** @type {import("./api.js").Board} */
  let board;
  let query = "";
  const groups = element("div");
  function draw() {
    const focused = document.activeElement;
    const tasks = board.tasks.filter((task) =>
      [task.task_id, task.from, task.to, task.state, task.holder].join(" ").toLowerCase().includes(query));
    tasks.sort((a, b) => b.updated_at - a.updated_at);
    const isOpen = (/** @type {Summary} */ task) => task.state === "waiting" || task.state === "taken";
    fill(groups,
      group("New for you", tasks.filter((task) => task.unread)),
      group("Open", tasks.filter((task) => !task.unread && isOpen(task))),
      group("Ended", tasks.filter((task) => !task.unread && !isOpen(task))),
      board.tasks.length === 0 && element("p.card.padded",
        "You have no tasks yet. One appears here as soon as you run ",
        code("padlock send --to NAME task.md"), ", or someone sends you one."),
      board.tasks.length > 0 && tasks.length === 0 && element("p.note", "No task matches."),
      board.more && element("p.note", "Only the newest tasks are listed. Open an older one with padlock open TASK."));
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    const news = board.tasks.filter((task) => task.unread).length;
    document.title = `${news > 0 ? `(${news}) ` : ""}Tasks of ${board.me} · Padlock`;
  }
  /** @param {string} title @param {Summary[]} tasks */
  const group = (title, tasks) => tasks.length > 0 && card(title, String(tasks.length), ...tasks.map((task) => {
    const row = rows.get(task.pad_id) ?? new Row(task);
    rows.set(task.pad_id, row);
    row.update(task);
    return row.node;
  }));
  return watch((latest) => {
    if (!board) {
      fill(slot("title"), element("h1", "Tasks"), searchBox("Filter by task, name or state", (typed) => {
        query = typed.trim().toLowerCase();
        draw();
      }));
      fill(slot("content"), groups);
      setInterval(draw, CLOCK_MILLISECONDS); // Only the ages change, and nothing is fetched.
      document.body.dataset.state = "board";
    }
    board = latest;
    draw();
  });
}

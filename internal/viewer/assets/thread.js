// A task's thread, and the form from which a person replies, asks for changes or cancels.

import { loadPad, post } from "./api.js";
import { DEEDS } from "./board.js";
import { action, card, disclosure, element, fill, formatTime, later, named, pagedList } from "./dom.js";
import { attachmentsOf, preview, row, wordsOf } from "./items.js";
import { claimTile } from "./top.js";

const OPEN_MESSAGES = 20;
const MAX_OPEN_BYTES = 2 ** 20;

export class Thread {
  messages = element("ol.thread");
  // The form lasts as long as the page, so that news never takes away what the user has typed.
  editor = Object.assign(document.createElement("textarea"), {
    placeholder: "Write a message. Markdown works.", ariaLabel: "Your message", rows: 3,
  });
  buttons = element("div.tools");
  form = element("div.reply", this.editor, this.buttons);
  node = card("Thread", "", this.messages, this.form);
  offered = "";
  unread = false;

  /** @param {string} id @param {() => Promise<void>} refresh shows the task as it is after an action */
  constructor(id, refresh) {
    this.id = id;
    this.refresh = refresh;
  }

  /**
   * A thread only grows, so the messages that are drawn stay as they are.
   * @param {import("./work.js").Work} work
   */
  update({ messages, actions, result, summary: task }) {
    this.unread = Boolean(task?.unread);
    for (let seq = this.messages.childElementCount; seq < messages.length; seq++) {
      const { from, kind, signed_at: time, total_bytes: size } = messages[seq];
      const summary = element("summary", element("span", element("b", named(from)), ` ${DEEDS[kind]}`),
        element("span.size", formatTime(time)));
      const open = seq > 0 && seq !== result && seq >= messages.length - OPEN_MESSAGES && size <= MAX_OPEN_BYTES;
      this.messages.append(element("li", disclosure(summary, () => later(this.drawMessage(seq)), open)));
    }
    this.form.hidden = actions.length === 0 && !this.unread && this.editor.value === "";
    const offered = [...actions, this.unread].join();
    if (offered === this.offered) return;
    this.offered = offered;
    fill(this.buttons,
      actions.includes("reply") && action("button.primary.send", "Reply", () => this.send("note")),
      actions.includes("reopen") && action("button.reopen", "Request changes", () => this.send("reopen")),
      this.unread && action("button.seen", "Mark as read", () => this.markRead().then(this.refresh)),
      actions.includes("cancel") && action("button.cancel.bad", "Cancel the task", () => this.cancel()));
  }

  /** @param {number} seq @returns {Promise<HTMLElement>} */
  async drawMessage(seq) {
    const pad = await loadPad(this.id, seq);
    const files = attachmentsOf(pad);
    return element("div", claimTile(pad), ...wordsOf(pad).map(preview),
      files.length > 0 && pagedList("ul.items", files, (item) => row(item, false)));
  }

  /** @param {"note" | "reopen"} kind */
  async send(kind) {
    const text = this.editor.value;
    if (text.trim() === "") {
      this.editor.focus();
      throw new Error(kind === "note" ? "Write a message first." : "Say what should change first.");
    }
    await this.markRead();
    await post(`work/${this.id}/reply`, { kind, text });
    if (this.editor.value === text) this.editor.value = "";
    await this.refresh();
  }

  /** Looking does not do this, because an agent of the same name may be waiting for the message. */
  async markRead() {
    if (this.unread) await post(`work/${this.id}/seen`, { messages: this.messages.childElementCount });
  }

  async cancel() {
    if (!confirm("Cancel this task? That cannot be undone.")) return;
    await post(`work/${this.id}/cancel`);
    await this.refresh();
  }
}

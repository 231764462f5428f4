// Builds elements. A pad's text only ever becomes text nodes.

const MAX_NAME = 100;

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} tag a tag name, and any classes after dots @param {...Child} children @returns {HTMLElement} */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length > 0) node.className = classes.join(" ");
  fill(node, ...children);
  return node;
}

/**
 * Replaces a node's children.
 * @param {Element} node @param {...Child} children
 */
export const fill = (node, ...children) => node.replaceChildren(...children.flatMap((child) => child || []));

/** @param {string} id of an element that the page's HTML holds @returns {HTMLElement} */
export const slot = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} label @param {(event: Event) => void} onClick @returns {HTMLElement} */
export function button(tag, label, onClick) {
  const node = element(tag, label);
  node.addEventListener("click", onClick);
  return node;
}

/**
 * A button that is disabled while its work runs, and that shows a failure beside itself.
 * @param {string} tag @param {string} label @param {() => Promise<unknown>} work @returns {HTMLElement}
 */
export function action(tag, label, work) {
  const problem = Object.assign(element("span.problem"), { role: "alert" });
  const node = button(tag, label, async () => {
    problem.remove();
    node.toggleAttribute("disabled", true);
    await work().catch((error) => {
      problem.textContent = visible(error.message);
      node.parentElement?.append(problem);
    });
    node.toggleAttribute("disabled", false);
  });
  return node;
}

/** @param {string} label @param {(query: string) => void} onChange @returns {HTMLElement} */
export function searchBox(label, onChange) {
  const input = document.createElement("input");
  input.addEventListener("input", () => onChange(input.value));
  return Object.assign(input, { type: "search", placeholder: label, ariaLabel: label });
}

/**
 * Holds the place of content that is still being read.
 * @param {Promise<Child>} content @returns {HTMLElement}
 */
export function later(content) {
  const node = Object.assign(element("div", element("p.note", "Reading…")), { ariaBusy: "true" });
  content.catch((error) => element("p.note.problem", visible(error.message))).then((child) => {
    fill(node, child);
    node.removeAttribute("aria-busy");
  });
  return node;
}

/**
 * Spells out characters that could hide or reorder the text around them: controls, direction marks,
 * zero-width spaces and Unicode tags. It keeps tabs, line ends, and the joiners that scripts and emoji need.
 * @param {string} text @returns {string}
 */
export const visible = (text) => text.replace(
  /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u200b\u2060\ufeff\u{e0000}-\u{e007f}]/gu,
  (character) => `⟨U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`,
);

/** @param {string} text @returns {string} at most what a heading has room for */
export const shorten = (text) => (text.length > MAX_NAME ? `${text.slice(0, MAX_NAME)}…` : text);

/** @param {string} name @returns {HTMLElement} a name from a pad, which cannot reorder or push away what follows it */
export const named = (name) => element("bdi", visible(shorten(name)));

/** @param {string} text @returns {HTMLElement} */
export const code = (text) => element("code", visible(text));

/** @param {number} count @param {string} noun @returns {string} */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} bytes @returns {string} */
export function formatSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {string} time in RFC 3339 @returns {string} */
export const formatTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/**
 * Draws a list one page at a time, so that 100,000 files open as fast as ten.
 * @template T
 * @param {string} tag @param {T[]} entries @param {(entry: T, position: number) => HTMLElement} draw
 * @returns {HTMLElement}
 */
export function pagedList(tag, entries, draw, pageSize = 100) {
  const list = element(tag);
  const more = button("button.more", "", showPage);
  function showPage() {
    const shown = list.childElementCount;
    list.append(...entries.slice(shown, shown + pageSize).map((entry, i) => draw(entry, shown + i)));
    more.textContent = `Show more (${(entries.length - list.childElementCount).toLocaleString("en")} left)`;
    if (list.childElementCount === entries.length) more.remove();
  }
  const whole = element("div", list, more);
  showPage();
  return whole;
}

/**
 * Draws the entries whose names hold what the reader types into the box.
 * @template {{name: string}} T
 * @param {T[]} entries @param {(entries: T[]) => Child} draw
 * @returns {{box: HTMLElement, list: HTMLElement}}
 */
export function filtered(entries, draw) {
  const list = element("div", draw(entries));
  const box = searchBox("Filter by name", (query) => {
    const found = entries.filter((entry) => entry.name.toLowerCase().includes(query.trim().toLowerCase()));
    fill(list, found.length > 0 ? draw(found) : element("p.note", "No name holds that."));
  });
  return { box, list };
}

/**
 * A row that is filled when it is first opened.
 * @param {HTMLElement} summary @param {() => Node} draw @returns {HTMLDetailsElement}
 */
export function disclosure(summary, draw, open = false) {
  const details = Object.assign(document.createElement("details"), { open });
  details.append(summary);
  if (open) details.append(draw());
  else details.addEventListener("toggle", () => details.append(draw()), { once: true });
  return details;
}

/** @param {string} title @param {Child} aside @param {...Child} body @returns {HTMLElement} */
export function card(title, aside, ...body) {
  const heading = element("div.heading", element("h2", title), aside && element("span.muted", aside));
  return Object.assign(element("section.card", heading, ...body), { ariaLabel: title, tabIndex: -1 });
}

/** @param {HTMLElement} target takes the keyboard's focus too */
export function jumpTo(target) {
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}

/**
 * @param {"working" | "asking" | "verified" | "refused" | "unchecked"} state
 * @param {string} title
 * @param {...Child} details
 */
export function showVerdict(state, title, ...details) {
  document.body.dataset.state = state;
  fill(slot("verdict"), element("div", element("strong", title), element("div", ...details)));
}

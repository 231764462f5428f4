// Builds elements. A pad's text only ever becomes text nodes.

const PAGE_SIZE = 100;

/**
 * @param {string} tag a tag name, and any classes after dots
 * @param {...(Node | string | false | null)} children
 * @returns {HTMLElement}
 */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

/** @param {string} tag @param {string} label @param {(event: MouseEvent) => void} onClick @returns {HTMLElement} */
export function button(tag, label, onClick) {
  const node = element(tag, label);
  node.addEventListener("click", onClick);
  return node;
}

/**
 * Spells out characters that could hide or reorder the text around them: controls, direction marks,
 * zero-width spaces and Unicode tags. It keeps tabs, line ends, and the joiners that scripts and emoji need.
 * @param {string} text @returns {string}
 */
export const visible = (text) => text.replace(
  /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u200b\u2060\ufeff\u{e0000}-\u{e007f}]/gu,
  (character) => `⟨U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`,
);

/** @param {number} count @param {string} noun @returns {string} */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} bytes @returns {string} */
export function formatSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/**
 * Draws a list one page at a time, so that 100,000 files open as fast as ten.
 * @template T
 * @param {string} tag @param {T[]} entries @param {(entry: T, position: number) => HTMLElement} draw
 * @returns {HTMLElement}
 */
export function pagedList(tag, entries, draw) {
  const list = element(tag);
  const more = button("button.more", "", showPage);
  function showPage() {
    const shown = list.childElementCount;
    list.append(...entries.slice(shown, shown + PAGE_SIZE).map((entry, i) => draw(entry, shown + i)));
    more.textContent = `Show more (${(entries.length - list.childElementCount).toLocaleString("en")} left)`;
    more.hidden = list.childElementCount === entries.length;
  }
  showPage();
  return element("div", list, more);
}

/** A row that is filled when it is first opened. @param {HTMLElement} summary @param {() => Node} fill @param {boolean} open @returns {HTMLElement} */
export function disclosure(summary, fill, open = false) {
  const details = element("details", summary);
  details.open = open;
  if (open) details.append(fill());
  else details.addEventListener("toggle", () => details.append(fill()), { once: true });
  return details;
}

/**
 * @param {"working" | "asking" | "verified" | "refused" | "unchecked"} state
 * @param {string} title
 * @param {...(Node | string)} details
 */
export function showVerdict(state, title, ...details) {
  document.body.dataset.state = state;
  document.getElementById("verdict").replaceChildren(element("div", element("strong", title), element("p", ...details)));
}

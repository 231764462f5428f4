// Draws Markdown that `padlock open` has parsed. It arrives as a tree and never as markup, and only the
// elements that are listed here can come of it.

import { action, element, fill, visible } from "./dom.js";

const TAGS = new Set("p em strong del code pre blockquote ul ol li table thead tbody tr th td hr br".split(" "));
// A pad's headings rank below the page's own.
const HEADINGS = new Map([["h1", "h3"], ["h2", "h4"], ["h3", "h5"], ["h4", "h6"], ["h5", "h6"], ["h6", "h6"]]);

/** @typedef {{tag?: string, text?: string, attributes?: Record<string, string>, children?: Tree[]}} Tree */

/** @param {Tree} tree @param {() => Promise<HTMLElement>} drawSource @returns {HTMLElement} */
export function markdownView(tree, drawSource) {
  const rendered = element("div.markdown", draw(tree));
  const body = element("div", rendered);
  const toggle = action("button.source", "Source", async () => {
    const toSource = body.contains(rendered);
    fill(body, toSource ? await drawSource() : rendered);
    toggle.textContent = toSource ? "Rendered" : "Source";
  });
  return element("div.prose", toggle, body);
}

/** @param {Tree} tree @returns {HTMLElement | string} */
function draw({ tag, text = "", attributes = {}, children = [] }) {
  if (!tag) return visible(text);
  if (tag === "input") return "checked" in attributes ? "☑" : "☐";
  if (tag === "img") return element("span.muted", visible(`[picture not loaded: ${attributes.alt} ${attributes.src}]`));
  const isLink = tag === "a" && /^(https?:\/\/|mailto:)/i.test(attributes.href);
  const node = element(HEADINGS.get(tag) ?? (TAGS.has(tag) || isLink ? tag : "span"));
  for (const child of children) node.append(draw(child));
  const { href } = attributes;
  if (isLink) Object.assign(node, { href, title: href, target: "_blank", rel: "noreferrer" });
  if (tag === "ol" && attributes.start) node.setAttribute("start", attributes.start);
  return node;
}

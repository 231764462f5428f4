// Verifies the demo pad against its pinned head, and lets the visitor tamper with a copy.

import { decode, encode, fromBase64 } from "./viewer/bytes.js";
import { GENESIS, nextHash } from "./viewer/chain.js";
import { button, card, element, plural, showVerdict, slot } from "./viewer/dom.js";

const DEMO_PATH = "v1/pads/demo-pad-v1";
const DEMO_HEAD = "5f77fb573937fa35d50e36ad944a8bd500343bf808d2035b7c4c29a3de5b512b";

/** @template T @param {string} path @returns {Promise<T>} */
async function fetchJSON(path) {
  const response = await fetch(path, { cache: "no-cache" });
  if (!response.ok) throw new Error(`/${path} answered ${response.status}`);
  return response.json();
}

/** @param {Uint8Array[]} payloads @returns {Promise<string[]>} each block's hash */
async function hashChain(payloads) {
  const hashes = [];
  for (const payload of payloads) hashes.push(await nextHash(hashes.at(-1) ?? GENESIS, payload));
  return hashes;
}

/** @param {string[]} texts the verified payloads @param {string[]} hashes theirs */
async function showPlayground(texts, hashes) {
  const rows = texts.map((text, seq) => {
    const editor = Object.assign(element("textarea"), { defaultValue: text, spellcheck: false });
    editor.ariaLabel = `Block ${seq}`;
    const hash = element("span.hash");
    return { editor, hash, node: element("li", element("span.seq", String(seq)), editor, hash) };
  });
  const undo = button("button.more", "Undo my changes", () => {
    for (const { editor } of rows) editor.value = editor.defaultValue;
    rehash();
  });
  let latest;
  async function rehash() {
    const pending = hashChain(rows.map(({ editor }) => encode(editor.value)));
    latest = pending;
    const computed = await pending;
    if (pending !== latest) return;
    for (const [seq, { hash, node }] of rows.entries()) {
      hash.textContent = computed[seq];
      node.classList.toggle("broken", computed[seq] !== hashes[seq]);
    }
    const changed = computed.findIndex((hash, seq) => hash !== hashes[seq]);
    undo.hidden = changed < 0;
    if (changed < 0) {
      showVerdict("verified", "Verified, live",
        `Your browser fetched the demo pad, hashed ${plural(rows.length, "block")} and reached its known head.`);
    } else {
      showVerdict("refused", "A reader would refuse this",
        `You changed block ${changed}, so every hash from there to the head is different.`);
    }
  }
  const list = element("ol.blocks", ...rows.map(({ node }) => node));
  list.addEventListener("input", rehash);
  slot("content").append(card("The demo pad", "Change one character and see", list, undo));
  await rehash();
}

async function verifyDemo() {
  if (!crypto.subtle) throw new Error("browsers offer WebCrypto only on HTTPS and localhost");
  showVerdict("working", "Fetching the demo pad");
  const paths = ["health", `${DEMO_PATH}/manifest`, `${DEMO_PATH}/blocks`];
  const [health, manifest, { blocks }] = await Promise.all(paths.map(fetchJSON));
  slot("health").textContent = `Read-only sample, lockerd ${health.version}`;
  const payloads = blocks.map((block) => fromBase64(block.payload_b64));
  const hashes = await hashChain(payloads);
  if (hashes.at(-1) === DEMO_HEAD && manifest.head_hash === DEMO_HEAD) {
    await showPlayground(payloads.map(decode), hashes);
  } else {
    showVerdict("refused", "Verification failed", "What this host serves is not the demo pad, so none of it is shown.");
  }
}

verifyDemo().catch((error) =>
  showVerdict("unchecked", "The demo could not be checked", `The cause: ${error.message}.`));

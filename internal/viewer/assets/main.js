// The page that a daemon serves: ask if the link starts a lease, download, verify, and only then draw.

import { verifyArchive } from "./chain.js";
import { download, parseLink, wouldStartLease } from "./daemon.js";
import { button, element, fill, formatSize, plural, showVerdict, slot } from "./dom.js";
import { Obstacle, showFailure } from "./errors.js";
import { readHandoff } from "./handoff.js";
import { filesCard } from "./items.js";
import { chainCard, lockedCard, noteCard, suppliedChangesCard, taskCard, testCard } from "./sections.js";
import { claimTile, showCards, showTitle, signers } from "./top.js";

const PROGRESS_STEP = 2 ** 20;

/** @returns {Promise<Event>} settled once the reader agrees */
const askToStartLease = () => new Promise((agree) => showVerdict("asking", "This link can be used once",
  "Opening it starts its lease. When the lease ends the link stops working for everyone, " +
  "so if it is meant for an agent or for someone else, close this page.",
  button("button.primary", "Start the lease and open", agree)));

async function openLink() {
  const link = parseLink(location);
  if (!crypto.subtle) {
    throw new Obstacle("This page cannot verify over plain HTTP",
      "Browsers offer WebCrypto only on HTTPS and localhost. Use padlock open, or ask the operator for HTTPS.");
  }
  showVerdict("working", "Checking the link");
  if (await wouldStartLease(link)) await askToStartLease();
  showVerdict("working", "Downloading");
  let reported = 0;
  const { next, leaseEnd } = await download(link, (received) => {
    if (received - reported < PROGRESS_STEP) return;
    reported = received;
    showVerdict("working", "Downloading and verifying", formatSize(received));
  });
  const { blocks, sealed } = await verifyArchive(next, link.head);
  const pad = await readHandoff(blocks);
  draw(pad);
  showVerdict("verified", "Intact", ...signers([pad]), element("p",
    `Your browser hashed ${plural(blocks.length, "block")} and reached the head in your link.`,
    !sealed && " The host says that the pad is not sealed.",
    leaseEnd && ` The link works until ${leaseEnd.toLocaleTimeString()}.`));
}

/** @param {import("./pad.js").Pad} pad */
function draw(pad) {
  const chain = chainCard("Envelope and chain", pad);
  if (pad.outline.locked) {
    document.title = "Encrypted handoff · Padlock";
    fill(slot("title"), element("h1", "Encrypted handoff"));
    showCards([lockedCard(location.href), chain]);
    return;
  }
  showTitle(pad);
  fill(slot("claim"), claimTile(pad));
  const lead = pad.claim ? [noteCard(pad), testCard(pad), suppliedChangesCard(pad)] : [taskCard(pad)];
  showCards([...lead, filesCard("Files", pad), chain]);
}

// Changing only the fragment loads no new page, and would leave the old verdict under a new link.
addEventListener("hashchange", () => location.reload());
slot("host").textContent = location.host;
openLink().catch((error) => showFailure(error, "Ask the sender to send it again."));

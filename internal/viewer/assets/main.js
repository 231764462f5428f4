// Opens the link: ask if that starts a lease, download, verify, and only then draw.

import { verifyArchive } from "./chain.js";
import { download, parseLink, wouldStartLease } from "./daemon.js";
import { button, formatSize, plural, showVerdict } from "./dom.js";
import { Obstacle, Refusal } from "./errors.js";
import { readHandoff } from "./handoff.js";
import { sections } from "./sections.js";

/** @returns {Promise<MouseEvent>} settled once the reader agrees */
const askToStartLease = () => new Promise((agree) => showVerdict("asking", "This link can be used once",
  "Opening it starts its lease. When the lease ends the link stops working for everyone, " +
  "so if it is meant for an agent or for someone else, close this page.",
  button("button.primary", "Start the lease and open", agree)));

async function openLink() {
  const link = parseLink(location);
  if (!crypto.subtle) {
    throw new Obstacle("This page cannot verify over plain HTTP",
      "Browsers offer WebCrypto only on HTTPS and localhost. Use padlock receive, or ask the operator for HTTPS.");
  }
  showVerdict("working", "Checking the link");
  if (await wouldStartLease(link)) await askToStartLease();
  showVerdict("working", "Downloading");
  const { archive, leaseEnd } = await download(link, (received) => showVerdict("working", "Downloading", formatSize(received)));
  showVerdict("working", "Verifying", formatSize(archive.length));
  const { blocks, sealed } = await verifyArchive(archive, link.head);
  document.getElementById("content").replaceChildren(...sections(await readHandoff(blocks), blocks));
  showVerdict("verified", "Verified",
    `Your browser hashed ${plural(blocks.length, "block")} and reached the head in your link.`,
    sealed ? "" : " The host says that the pad is not sealed.",
    leaseEnd ? ` The link works until ${leaseEnd.toLocaleTimeString()}.` : "");
}

/** @param {Error} error */
function showFailure(error) {
  if (error instanceof Refusal) showVerdict("refused", "Verification failed", error.message, " Nothing from the pad is shown. Ask the sender to send it again.");
  else if (error instanceof Obstacle) showVerdict("unchecked", error.title, error.message);
  else showVerdict("unchecked", "This page could not check the pad", `${error}. Use padlock receive.`);
}

// Changing only the fragment loads no new page, and would leave the old verdict under a new link.
addEventListener("hashchange", () => location.reload());
document.getElementById("host").textContent = location.host;
openLink().catch(showFailure);

// The two ways in which a pad can fail to open, and how the page reports them.

import { fill, showVerdict, slot, visible } from "./dom.js";

/** The pad was checked and found wrong. */
export class Refusal extends Error {}

/** The pad could not be checked. The message gives the cause and the next step. */
export class Obstacle extends Error {
  /** @param {string} title @param {string} message */
  constructor(title, message) {
    super(message);
    this.title = title;
  }
}

/**
 * Replaces all that the page shows with a failure.
 * @param {Error} error @param {string} advice follows the cause of a refusal
 */
export function showFailure(error, advice = "") {
  for (const id of ["title", "claim", "content"]) fill(slot(id));
  if (error instanceof Refusal) {
    showVerdict("refused", "Verification failed", visible(error.message), " Nothing from the pad is shown. ", advice);
  } else if (error instanceof Obstacle) {
    showVerdict("unchecked", error.title, visible(error.message));
  } else {
    showVerdict("unchecked", "This page could not check the pad", `${error}. Use padlock receive.`);
  }
}

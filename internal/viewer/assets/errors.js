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

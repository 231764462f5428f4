// Small operations on bytes, shared by the readers of each format.

/** @param {string} text @returns {Uint8Array} */
export const encode = (text) => new TextEncoder().encode(text);

/** @param {Uint8Array} bytes @returns {string | null} null unless the bytes are UTF-8; a byte order mark is kept */
export function decode(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

/** @param {Uint8Array} bytes @param {string} prefix each character stands for one byte @returns {boolean} */
export const startsWith = (bytes, prefix) =>
  [...prefix].every((character, i) => bytes[i] === character.charCodeAt(0));

/** @param {Uint8Array[]} parts @returns {Uint8Array} */
export function join(parts) {
  const joined = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

/** @param {string} algorithm @param {Uint8Array} bytes @returns {Promise<Uint8Array>} */
export const digest = async (algorithm, bytes) => new Uint8Array(await crypto.subtle.digest(algorithm, bytes));

/** @param {Uint8Array} bytes @returns {string} */
export const toHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {Uint8Array} bytes a key or a digest, not a payload @returns {string} base64 without padding */
export const toBase64 = (bytes) => btoa(String.fromCharCode(...bytes)).replace(/=+$/, "");

/** @param {string} text @returns {Uint8Array} */
export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** @param {string} text @returns {any} null if the text is not JSON; the caller checks its shape */
export function parseJSON(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

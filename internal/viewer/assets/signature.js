// Checks a pad's signature block: an SSH signature (OpenSSH's PROTOCOL.sshsig) over the chain before it.

import { decode, digest, encode, fromBase64, join, startsWith, toBase64 } from "./bytes.js";
import { Refusal } from "./errors.js";

const NAMESPACE = "padlock-handoff";
const MESSAGE = /padlock-signature\/1\nhead (\w{64})\ntime (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)\n/;
const ARMOUR = /-----BEGIN SSH SIGNATURE-----\n([\w+/=\n]+)-----END SSH SIGNATURE-----\n?/;
const LAYOUT = new RegExp(`^(${MESSAGE.source})${ARMOUR.source}$`);
const HASHES = new Map([["sha256", "SHA-256"], ["sha512", "SHA-512"]]);
const CURVES = new Map([
  ["ecdsa-sha2-nistp256", { namedCurve: "P-256", hash: "SHA-256", size: 32 }],
  ["ecdsa-sha2-nistp384", { namedCurve: "P-384", hash: "SHA-384", size: 48 }],
  ["ecdsa-sha2-nistp521", { namedCurve: "P-521", hash: "SHA-512", size: 66 }],
]);

/**
 * @param {import("./chain.js").Block[]} blocks verified blocks
 * @returns {Promise<import("./pad.js").Signature | null>} null if the pad is not signed
 */
export async function checkSignature(blocks) {
  const last = blocks.length - 1;
  for (let seq = 1; seq < last; seq++) {
    if (startsWith(blocks[seq].payload, `padlock-signature/1\nhead ${blocks[seq - 1].hash}\n`)) {
      throw new Refusal("Something was added to the pad after it was signed.");
    }
  }
  if (last === 0 || !startsWith(blocks[last].payload, "padlock-signature/")) return null;
  const [, message, head, time, armoured] = LAYOUT.exec(decode(blocks[last].payload) ?? "") ?? [];
  if (head !== blocks[last - 1].hash) {
    throw new Refusal("The pad's signature is malformed, or was made for another pad.");
  }
  try {
    const fingerprint = await verify(message, fromBase64(armoured));
    return { standing: "unknown", fingerprint, time };
  } catch (error) {
    if (error instanceof DOMException && error.name === "NotSupportedError") {
      return { standing: "unchecked", fingerprint: "", time };
    }
    throw new Refusal("The pad's signature is wrong.");
  }
}

/** @param {string} message @param {Uint8Array} blob @returns {Promise<string>} the signing key's fingerprint */
async function verify(message, blob) {
  const magic = "SSHSIG";
  const [publicKey, namespace, , hashName, signature] = splitStrings(blob.subarray(magic.length + 4));
  const hash = HASHES.get(decode(hashName) ?? "");
  if (!startsWith(blob, `${magic}\0\0\0\x01`) || decode(namespace) !== NAMESPACE || !hash) {
    throw new Error("malformed signature");
  }
  const fields = [namespace, new Uint8Array(), hashName, await digest(hash, encode(message))];
  const signed = join([encode(magic), ...fields.flatMap((field) => [Uint8Array.of(0, 0, 0, field.length), field])]);
  const { algorithm, format, keyData, value } = toWebCrypto(publicKey, signature);
  const key = await crypto.subtle.importKey(format, keyData, algorithm, false, ["verify"]);
  if (!await crypto.subtle.verify(algorithm, key, value, signed)) throw new Error("wrong signature");
  return `SHA256:${toBase64(await digest("SHA-256", publicKey))}`;
}

/**
 * @param {Uint8Array} publicKey
 * @param {Uint8Array} signature
 * @returns {{algorithm: Algorithm & {hash?: string}, format: any, keyData: any, value: Uint8Array}} format and keyData
 *   are either "raw" and bytes, or "jwk" and a JSON key
 */
function toWebCrypto(publicKey, signature) {
  const keyType = decode(stringAt(publicKey, 0)) ?? "";
  const curve = CURVES.get(keyType);
  if (!curve && keyType !== "ssh-ed25519" && keyType !== "ssh-rsa") {
    throw new DOMException("unknown kind of key", "NotSupportedError");
  }
  const [, first, second] = splitStrings(publicKey);
  const [scheme, value] = splitStrings(signature);
  if (keyType === "ssh-ed25519") return { algorithm: { name: "Ed25519" }, format: "raw", keyData: first, value };
  if (curve) {
    const pair = splitStrings(value).map(withoutSignByte)
      .flatMap((number) => [new Uint8Array(curve.size - number.length), number]);
    return { algorithm: { name: "ECDSA", ...curve }, format: "raw", keyData: second, value: join(pair) };
  }
  const [e, n] = [first, second]
    .map((number) => toBase64(withoutSignByte(number)).replaceAll("+", "-").replaceAll("/", "_"));
  const hash = HASHES.get((decode(scheme) ?? "").replace("rsa-sha2-", "sha"));
  return { algorithm: { name: "RSASSA-PKCS1-v1_5", hash }, format: "jwk", keyData: { kty: "RSA", e, n }, value };
}

/** @param {Uint8Array} number an SSH mpint @returns {Uint8Array} */
const withoutSignByte = (number) => (number[0] === 0 ? number.subarray(1) : number);

/** @param {Uint8Array} bytes @param {number} offset @returns {Uint8Array} the length-prefixed string there */
function stringAt(bytes, offset) {
  const end = offset + 4 + new DataView(bytes.buffer, bytes.byteOffset, bytes.length).getUint32(offset);
  if (end > bytes.length) throw new RangeError("a string is cut short");
  return bytes.subarray(offset + 4, end);
}

/** @param {Uint8Array} bytes @returns {Uint8Array[]} */
function splitStrings(bytes) {
  const strings = [];
  for (let offset = 0; offset < bytes.length;) {
    const string = stringAt(bytes, offset);
    strings.push(string);
    offset += 4 + string.length;
  }
  return strings;
}

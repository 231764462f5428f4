// Writes a pad's items as an uncompressed ZIP file (PKWARE's APPNOTE.TXT). A pad is far below 4 GiB, so
// only the number of entries can need the ZIP64 records.

import { encode, join } from "./bytes.js";

const VERSION = 20;
const MADE_ON_UNIX = 0x300;
const UTF8_NAMES = 0x800;
const MAX_SHORT_COUNT = 0xffff;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

/** @param {Uint8Array} bytes @returns {number} */
function crc32(bytes) {
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[i]) & 0xff];
  return ~crc;
}

/** @param {...number} values @returns {Uint8Array} */
const shorts = (...values) => Uint8Array.from(values.flatMap((value) => [value, value >>> 8]));

/** @param {...number} values @returns {Uint8Array} */
const longs = (...values) => shorts(...values.flatMap((value) => [value, value >>> 16]));

/** @param {import("./pad.js").Pad} pad @param {string} folder holds every entry @returns {Promise<Uint8Array[]>} */
export async function zip(pad, folder) {
  const content = await pad.read(0, pad.size);
  const now = new Date();
  const time = now.getHours() << 11 | now.getMinutes() << 5;
  const date = now.getFullYear() - 1980 << 9 | now.getMonth() + 1 << 5 | now.getDate();
  const shared = shorts(VERSION, UTF8_NAMES, 0, time, date);
  const parts = [];
  const records = [];
  let [read, written] = [0, 0];
  for (const item of pad.items) {
    // Some programs take a backslash for a separator, which would let "..\" leave the folder.
    const name = encode(`${folder}/${item.name.replaceAll("\\", "%5C")}`);
    const bytes = content.subarray(read, read + item.size);
    const fields = join([shared, longs(crc32(bytes), item.size, item.size), shorts(name.length, 0)]);
    const header = join([longs(0x04034b50), fields, name]);
    const mode = item.kind === "exec" ? 0o100755 : 0o100644;
    parts.push(header, bytes);
    records.push(join([
      longs(0x02014b50), shorts(MADE_ON_UNIX | VERSION), fields, shorts(0, 0, 0, 0, mode), longs(written), name,
    ]));
    read += item.size;
    written += header.length + item.size;
  }
  const [directory, count] = [join(records), records.length];
  parts.push(directory);
  if (count >= MAX_SHORT_COUNT) {
    parts.push(longs(0x06064b50, 44, 0), shorts(45, 45));
    parts.push(longs(0, 0, count, 0, count, 0, directory.length, 0, written, 0));
    parts.push(longs(0x07064b50, 0, written + directory.length, 0, 1));
  }
  const shortCount = Math.min(count, MAX_SHORT_COUNT);
  parts.push(longs(0x06054b50), shorts(0, 0, shortCount, shortCount), longs(directory.length, written), shorts(0));
  return parts;
}

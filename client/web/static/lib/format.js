// Numbers and names as people read and write them.

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 20 });

/**
 * With separators: 131,072.
 * @param {number} value
 */
export function whole(value) {
  return WHOLE.format(value + 0); // The sum turns -0 into 0.
}

/**
 * To a few significant digits: 0.0123, 62,800 or 3.1e-8.
 * @param {number} value
 */
export function rounded(value, digits = 3) {
  if (!Number.isFinite(value)) return String(value);
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e12)) return value.toExponential(digits - 1);
  return whole(Number(value.toPrecision(digits)));
}

/**
 * The fewest digits that give this float32 back.
 * @param {number} value
 */
export function exactFloat32(value) {
  for (let digits = 1; digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

/**
 * Reads 4096, 4,096, 1e9, 10^9 or 2^20. Anything else is NaN.
 * @param {string} text
 */
export function parseNumber(text) {
  const plain = text.trim().replace(/[,_](?=\d{3}(\D|$))/g, "");
  const power = /^(-?)(\d+)\^(\d+)$/.exec(plain);
  if (power) return (power[1] ? -1 : 1) * Number(power[2]) ** Number(power[3]);
  return plain ? Number(plain) : NaN;
}

/**
 * Ascending numbers as runs: "0–3, 7".
 * @param {number[]} numbers
 */
export function runs(numbers) {
  const starts = numbers.filter((number, i) => numbers[i - 1] !== number - 1);
  const ends = numbers.filter((number, i) => numbers[i + 1] !== number + 1);
  return starts.map((start, i) => (start === ends[i] ? start : `${start}–${ends[i]}`)).join(", ");
}

/**
 * An enum's value as the command line shows it: "position_offset".
 * @param {string} name
 * @param {string} prefix
 */
export function enumWord(name, prefix) {
  return name.replace(prefix, "").toLowerCase();
}

// Matrices, and the bytes that they travel as.

/**
 * @typedef {object} Matrix
 * @property {number} rows
 * @property {number} columns
 * @property {Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer>} values Row after row.
 */

/**
 * @param {number} count
 * @param {number} first
 */
export function sequence(count, first = 0, step = 1) {
  const numbers = [];
  for (let i = 0; i < count; i++) numbers.push(first + i * step);
  return numbers;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * The largest finite magnitude, or 0.
 * @param {Matrix["values"]} values
 */
export function largestMagnitude(values) {
  let largest = 0;
  for (let i = 0; i < values.length; i++) {
    const size = Math.abs(values[i]);
    if (size > largest && size < Infinity) largest = size;
  }
  return largest;
}

/**
 * @param {Matrix} matrix
 * @param {number} column
 */
export function columnOf({ rows, columns, values }, column) {
  return sequence(rows).map((row) => values[row * columns + column]);
}

/**
 * @param {Matrix} matrix
 * @param {number} row
 */
export function rowOf({ columns, values }, row) {
  return [...values.subarray(row * columns, (row + 1) * columns)];
}

/** @typedef {{ top: number, left: number, rows: number, columns: number }} Region */

/**
 * @param {Matrix} matrix
 * @param {Region} region
 * @returns {Matrix}
 */
export function crop(matrix, { top, left, rows, columns }) {
  if (rows === matrix.rows && columns === matrix.columns) return matrix;
  const values = new Float32Array(rows * columns);
  for (let row = 0; row < rows; row++) {
    const first = (top + row) * matrix.columns + left;
    values.set(matrix.values.subarray(first, first + columns), row * columns);
  }
  return { rows, columns, values };
}

/** @param {Uint8Array} bytes */
export function toBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/**
 * Reads a `bytes` field that holds float32 values.
 * @param {string | undefined} base64
 * @param {number} columns
 * @returns {Matrix}
 */
export function matrixFromBase64(base64, columns) {
  const text = atob(base64 ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const values = new Float32Array(bytes.buffer);
  return { rows: values.length / columns, columns, values };
}

const NPY_MAGIC = [0x93, ...new TextEncoder().encode("NUMPY"), 1, 0];
const NPY_TEXT_OFFSET = NPY_MAGIC.length + 2;

/**
 * Reads a float32 or int32 .npy file that the server wrote. All axes after the first are columns.
 * @param {ArrayBuffer} file
 * @returns {Matrix}
 */
export function parseNpy(file) {
  const length = new DataView(file).getUint16(NPY_MAGIC.length, true);
  const header = new TextDecoder().decode(new Uint8Array(file, NPY_TEXT_OFFSET, length));
  const Values = header.includes("<i4") ? Int32Array : Float32Array;
  const values = new Values(file, NPY_TEXT_OFFSET + length);
  const rows = Number(/\((\d+)/.exec(header)?.[1]);
  return { rows, columns: values.length / rows, values };
}

/**
 * @param {Matrix["values"]} values Of float32.
 * @param {number[]} shape At least two axes.
 * @param {string} name
 */
export function npyFile(values, shape, name) {
  const fields = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(", ")}), }`;
  const header = `${fields.padEnd(128 - NPY_TEXT_OFFSET - 1)}\n`;
  return new File([new Uint8Array([...NPY_MAGIC, header.length, 0]), header, values], name);
}

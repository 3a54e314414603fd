// Reads a GGUF file's metadata, as core/formats/gguf.cc does, so that only that is sent to the
// server. It reads the header and the small RoPE tensors, and none of the weights.

const MAGIC = 0x46554747; // "GGUF"
const MAX_HEADER_BYTES = 256 * 2 ** 20;
const MAX_ENTRIES = 2 ** 17; // Of keys, and of tensors.
const MAX_KEPT_LENGTH = 1024; // Of a text or a list.
const MAX_TENSOR_VALUES = 32768;
const MAX_ROPE_TENSORS = 8;
const LEFT_OUT = "..."; // A key that was simply missing would get its default.
const BUFFER_BYTES = 2 ** 20;

const STRING = 8;
const ARRAY = 9;

/**
 * The other types of value, by their number: the size, and how to read one.
 * @type {Record<number, [number, (view: DataView) => number | boolean]>}
 */
const SCALARS = {
  0: [1, (view) => view.getUint8(0)],
  1: [1, (view) => view.getInt8(0)],
  2: [2, (view) => view.getUint16(0, true)],
  3: [2, (view) => view.getInt16(0, true)],
  4: [4, (view) => view.getUint32(0, true)],
  5: [4, (view) => view.getInt32(0, true)],
  6: [4, (view) => view.getFloat32(0, true)],
  7: [1, (view) => view.getUint8(0) !== 0],
  10: [8, (view) => Number(view.getBigUint64(0, true))],
  11: [8, (view) => Number(view.getBigInt64(0, true))],
  12: [8, (view) => view.getFloat64(0, true)],
};

/** Reads a file from front to back, a megabyte at a time. */
class Cursor {
  offset = 0;
  #buffer = new ArrayBuffer(0);
  #bufferStart = 0;

  /** @param {File} file */
  constructor(file) {
    this.file = file;
  }

  /** @param {number} bytes */
  skip(bytes) {
    this.offset += bytes;
    if (this.offset > this.file.size)
      throw new Error("it ends inside its header; download it again");
    if (this.offset > MAX_HEADER_BYTES) throw new Error("its header is over the limit of 256 MiB");
  }

  /** @param {number} bytes */
  async take(bytes) {
    const start = this.offset;
    this.skip(bytes);
    if (this.offset > this.#bufferStart + this.#buffer.byteLength) {
      this.#buffer = await this.file.slice(start, start + BUFFER_BYTES).arrayBuffer();
      this.#bufferStart = start;
    }
    return new DataView(this.#buffer, start - this.#bufferStart, bytes);
  }

  async uint32() {
    return (await this.take(4)).getUint32(0, true);
  }

  async uint64() {
    return Number((await this.take(8)).getBigUint64(0, true));
  }

  async text() {
    const length = await this.uint64();
    if (length <= MAX_KEPT_LENGTH) return new TextDecoder().decode(await this.take(length));
    this.skip(length);
    return LEFT_OUT;
  }
}

/** @param {Cursor} cursor */
async function readValue(cursor) {
  let type = await cursor.uint32();
  if (type === STRING) return cursor.text();
  const isList = type === ARRAY;
  if (isList) type = await cursor.uint32();
  const count = isList ? await cursor.uint64() : 1;
  if (type === STRING) {
    for (let i = 0; i < count; i++) cursor.skip(await cursor.uint64());
    return LEFT_OUT;
  }
  if (!SCALARS[type]) throw new Error(`it has a key of the unknown type ${type}`);
  const [bytes, read] = SCALARS[type];
  if (count === 0 || count > MAX_KEPT_LENGTH) {
    cursor.skip(count * bytes);
    return LEFT_OUT;
  }
  const values = [];
  for (let i = 0; i < count; i++) values.push(read(await cursor.take(bytes)));
  return isList ? values : values[0];
}

/** @param {Cursor} cursor */
async function readTensorInfo(cursor) {
  const name = await cursor.text();
  const axes = await cursor.uint32();
  if (axes > 4) throw new Error(`its tensor "${name}" has ${axes} axes`);
  let count = 1;
  for (let i = 0; i < axes; i++) count *= await cursor.uint64();
  return { name, count, type: await cursor.uint32(), offset: await cursor.uint64() };
}

/** @param {number} bits */
function fromFloat16(bits) {
  const sign = bits >> 15 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

/**
 * @param {File} file
 * @param {number} dataStart
 * @param {Awaited<ReturnType<typeof readTensorInfo>>} tensor
 */
async function readSmallTensor(file, dataStart, { name, count, type, offset }) {
  if (type > 1 || count > MAX_TENSOR_VALUES) {
    throw new Error(`its tensor "${name}" is not a short list of float32 or float16 values`);
  }
  const end = dataStart + offset + count * (type === 0 ? 4 : 2);
  if (end > file.size) throw new Error(`it ends before its tensor "${name}"; download it again`);
  const bytes = await file.slice(dataStart + offset, end).arrayBuffer();
  return type === 0 ? [...new Float32Array(bytes)] : [...new Uint16Array(bytes)].map(fromFloat16);
}

/** @param {File} file */
async function readMetadata(file) {
  const cursor = new Cursor(file);
  if ((await cursor.uint32()) !== MAGIC) throw new Error('it does not begin with "GGUF"');
  const version = await cursor.uint32();
  if (version !== 2 && version !== 3) {
    throw new Error(`it has GGUF version ${version}, and posenc reads 2 and 3, little-endian`);
  }
  const [tensorCount, keyCount] = [await cursor.uint64(), await cursor.uint64()];
  if (Math.max(tensorCount, keyCount) > MAX_ENTRIES) {
    throw new Error(`it declares over ${MAX_ENTRIES} keys or tensors`);
  }

  /** @type {Map<string, unknown>} */
  const metadata = new Map();
  for (let i = 0; i < keyCount; i++) {
    const [key, value] = [await cursor.text(), await readValue(cursor)];
    if (metadata.has(key)) throw new Error(`it has the key "${key}" twice`);
    if (!key.startsWith("tokenizer.")) metadata.set(key, value);
  }
  const tensors = [];
  for (let i = 0; i < tensorCount; i++) {
    const tensor = await readTensorInfo(cursor);
    if (tensor.name.startsWith("rope_")) tensors.push(tensor);
  }
  if (tensors.length > MAX_ROPE_TENSORS) throw new Error("it has too many RoPE tensors");
  const alignment = Number(metadata.get("general.alignment") ?? 32);
  if (!(alignment >= 1)) throw new Error("its general.alignment is not a number of bytes");
  const dataStart = Math.ceil(cursor.offset / alignment) * alignment;
  for (const tensor of tensors) {
    metadata.set(tensor.name, await readSmallTensor(file, dataStart, tensor));
  }
  return metadata;
}

/** @param {File} file */
export async function isGguf(file) {
  return file.name.endsWith(".gguf") || (await file.slice(0, 4).text()) === "GGUF";
}

/**
 * The JSON that ResolveModel takes.
 * @param {File[]} files One model. If it is split, all of its files.
 */
export async function ggufAsJson(files) {
  const parts = await Promise.all(files.map(readMetadata));
  const metadata = Object.fromEntries(parts.flatMap((part) => [...part]));
  const needed = Number(metadata["split.count"]) || 1;
  if (files.length !== needed) {
    throw new Error(
      needed === 1 ? "give one model at a time" : `it is split; give all ${needed} files together`,
    );
  }
  // JSON has no infinity or NaN, and a null would mean that the key is missing.
  return JSON.stringify(metadata, (_, value) =>
    typeof value === "number" && !Number.isFinite(value) ? String(value) : value,
  );
}

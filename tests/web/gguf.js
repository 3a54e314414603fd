// Writes GGUF files for tests, from the format's specification.

const bytes = (Type, ...values) => Buffer.from(Type.from(values).buffer);
const uint32 = (value) => bytes(Uint32Array, value);
const uint64 = (value) => bytes(BigUint64Array, BigInt(value));
const text = (value) => Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]);

function typedValue(value) {
  if (Array.isArray(value)) {
    return Buffer.concat([uint32(9), uint32(8), uint64(value.length), ...value.map(text)]);
  }
  if (typeof value === "string") return Buffer.concat([uint32(8), text(value)]);
  if (Number.isInteger(value)) return Buffer.concat([uint32(4), uint32(value)]);
  return Buffer.concat([uint32(6), bytes(Float32Array, value)]);
}

/** `tensors` gives each name's offset and its number of float32 values. The data follows this. */
export function ggufHeader(keys, tensors = {}) {
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    uint32(3),
    uint64(Object.keys(tensors).length),
    uint64(Object.keys(keys).length),
    ...Object.entries(keys).flatMap(([key, value]) => [text(key), typedValue(value)]),
    ...Object.entries(tensors).flatMap(([name, { offset, count }]) => {
      return [text(name), uint32(1), uint64(count), uint32(0), uint64(offset)];
    }),
  ]);
  return Buffer.concat([header], Math.ceil(header.length / 32) * 32);
}

export const TINY_LLAMA = {
  "general.architecture": "llama",
  "llama.block_count": 2,
  "llama.context_length": 512,
  "llama.embedding_length": 16,
  "llama.attention.head_count": 2,
  "llama.rope.freq_base": 1000.5,
};

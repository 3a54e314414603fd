// Fetches a table from posenc and encodes a tensor with it, using stock gRPC.
// A tensor here is { info, data }, and its data is little-endian and row-major.

import { createHash } from "node:crypto";
import { Readable } from "node:stream";

import { connect, metadata } from "./connect.js";

const BATCH = 2;
const LENGTH = 4096;
const DIM = 512;

const ROW_BYTES = DIM * 4;
const CHUNK_BYTES = 512 * ROW_BYTES; // A message may be 4 MiB at most.

// The encoding of the Transformer paper.
const spec = { sinusoidal: { dim: DIM } };

const inOneMinute = () => ({ deadline: Date.now() + 60_000 });

// Reads a header and the chunks that follow it.
async function collect(call) {
  const [{ header }, ...rest] = await call.toArray();
  return { info: header.tensor, data: Buffer.concat(rest.map(({ chunk }) => chunk.data)) };
}

function getTable(client) {
  const request = { spec, positions: { range: { length: LENGTH } } };
  return collect(client.getTable(request, metadata(), inOneMinute()));
}

// Returns x * sqrt(dim) + table.
function encode(client, x) {
  function* requests() {
    yield { header: { spec, input: x.info, scale: Math.sqrt(DIM) } };
    for (let start = 0; start < x.data.length; start += CHUNK_BYTES) {
      const data = x.data.subarray(start, start + CHUNK_BYTES);
      yield { chunk: { firstRow: start / ROW_BYTES, data } };
    }
  }
  // The server stops reading unless its answers are taken, so send and read at once.
  const call = client.encode(metadata(), inOneMinute());
  Readable.from(requests()).pipe(call);
  return collect(call);
}

// Stands in for a model's.
function embeddings() {
  const values = new Float32Array(BATCH * LENGTH * DIM).map((_, i) => (i % 251) / 256);
  const info = { dtype: "DTYPE_FLOAT32", shape: [BATCH, LENGTH, DIM] };
  return { info, data: Buffer.from(values.buffer) };
}

function report(name, { info, data }) {
  const last = data.readFloatLE(data.length - 4);
  const digest = createHash("sha256").update(data).digest("hex");
  console.log(`${name} [${info.shape.join(", ")}] ends in ${last.toFixed(6)}, SHA-256 ${digest}`);
}

const client = connect();
try {
  report("table", await getTable(client));
  report("encoded", await encode(client, embeddings()));
} finally {
  client.close();
}

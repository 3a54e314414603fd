// Calls GetRows over HTTP with a stock Connect client, as JSON and as binary protobuf.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { env } from "node:process";

import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";

// The compiled schemas. Code from protoc-gen-es would do as well.
const path = join(import.meta.dirname, "../../python/src/posenc/schemas.binpb");
const schemas = createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(path)));
const service = schemas.getService("posenc.v1.EncodingService");

const baseUrl = env.POSENC_URL || "http://127.0.0.1:8080";
const headers = env.POSENC_TOKEN ? { authorization: `Bearer ${env.POSENC_TOKEN}` } : {};

for (const useBinaryFormat of [false, true]) {
  const transport = createConnectTransport({ baseUrl, httpVersion: "1.1", useBinaryFormat });
  const { numbers } = await createClient(service, transport).getRows(
    {
      spec: { family: { case: "sinusoidal", value: { dim: 4 } } },
      positions: { kind: { case: "range", value: { length: 3n } } },
      asNumbers: true,
    },
    { headers, timeoutMs: 60_000 },
  );
  console.log(JSON.stringify(numbers));
}

// The client and the metadata that the POSENC_ variables describe.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { env } from "node:process";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const schemas = loadSync("posenc/v1/encoding_service.proto", {
  includeDirs: [join(import.meta.dirname, "../../../proto")],
  longs: Number,
  enums: String,
});
const { EncodingService } = grpc.loadPackageDefinition(schemas).posenc.v1;

function transportSecurity() {
  const paths = [env.POSENC_TLS_CA, env.POSENC_TLS_CLIENT_KEY, env.POSENC_TLS_CLIENT_CERT];
  const implied = paths.some(Boolean) || env.POSENC_TLS_SERVER_NAME;
  if ((env.POSENC_TLS || "false") === "false" && !implied) {
    return grpc.credentials.createInsecure();
  }
  return grpc.credentials.createSsl(...paths.map((path) => (path ? readFileSync(path) : null)));
}

export function connect() {
  const name = env.POSENC_TLS_SERVER_NAME;
  const options = name ? { "grpc.ssl_target_name_override": name } : {};
  return new EncodingService(env.POSENC_SERVER || "127.0.0.1:50051", transportSecurity(), options);
}

export function metadata() {
  const headers = new grpc.Metadata();
  if (env.POSENC_TOKEN) headers.set("authorization", `Bearer ${env.POSENC_TOKEN}`);
  return headers;
}

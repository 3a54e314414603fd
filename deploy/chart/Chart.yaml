apiVersion: v2
name: posenc
description: Exact Transformer positional encodings over gRPC
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [grpc, positional-encoding, transformer]
annotations:
  licenses: Apache-2.0

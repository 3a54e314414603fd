#!/bin/sh
# Writes the package posenc/v1 from the schemas, with the plugins that go.mod pins.
set -eu
schemas=../../proto

protoc -I "$schemas" "$schemas"/posenc/v1/*.proto \
  --plugin=protoc-gen-go="$(go tool -n protoc-gen-go)" --go_out=module=posenc:. \
  --plugin=protoc-gen-go-grpc="$(go tool -n protoc-gen-go-grpc)" --go-grpc_out=module=posenc:.

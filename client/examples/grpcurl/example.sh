#!/usr/bin/env bash
# Fetches a table from posenc and encodes a tensor with it, in JSON. The server has
# reflection, so grpcurl needs no schema.
set -euo pipefail

# call METHOD sends the messages on standard input, as the POSENC_ variables describe.
call() {
  local flags=()
  [[ ${POSENC_TLS_CA:-} ]] && flags+=(-cacert "$POSENC_TLS_CA")
  [[ ${POSENC_TLS_CLIENT_CERT:-} ]] && flags+=(-cert "$POSENC_TLS_CLIENT_CERT")
  [[ ${POSENC_TLS_CLIENT_KEY:-} ]] && flags+=(-key "$POSENC_TLS_CLIENT_KEY")
  [[ ${POSENC_TLS_SERVER_NAME:-} ]] && flags+=(-authority "$POSENC_TLS_SERVER_NAME")
  [[ ${POSENC_TLS:-false} == false && ${#flags[@]} == 0 ]] && flags+=(-plaintext)
  # shellcheck disable=SC2016  # grpcurl expands it, which keeps it out of `ps`.
  [[ ${POSENC_TOKEN:-} ]] && flags+=(-expand-headers -H 'authorization: Bearer ${POSENC_TOKEN}')
  grpcurl -max-time 60 -d @ "${flags[@]}" \
    "${POSENC_SERVER:-127.0.0.1:50051}" "posenc.v1.EncodingService/$1"
}

# Three rows of the Transformer paper's encoding, as numbers.
call GetRows <<'JSON'
{"spec": {"sinusoidal": {"dim": 4}}, "positions": {"range": {"length": 3}}, "as_numbers": true}
JSON

# x * 2 + table, for x = [[1, 2, 3, 4], [5, 6, 7, 8]]. JSON carries bytes in base64.
call Encode <<'JSON'
{"header": {"spec": {"sinusoidal": {"dim": 4}}, "scale": 2,
            "input": {"dtype": "DTYPE_FLOAT32", "shape": [2, 4]}}}
{"chunk": {"first_row": 0, "data": "AACAPwAAAEAAAEBAAACAQA=="}}
{"chunk": {"first_row": 1, "data": "AACgQAAAwEAAAOBAAAAAQQ=="}}
JSON

"""An Arrow Flight server on loopback, which prints its address.

Its arguments, if any, are a certificate and its key.
"""

import functools
import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import flight


@functools.lru_cache(maxsize=1)
def table_of(path, batch_bytes):
    """A file's bytes as one column, in memory, cut into batches without a copy."""
    whole = pa.table({"bytes": np.fromfile(path, np.uint8)})
    return pa.Table.from_batches(whole.to_batches(batch_bytes))


class Server(flight.FlightServerBase):
    def do_get(self, context, ticket):
        return flight.RecordBatchStream(table_of(*json.loads(ticket.ticket)))

    def do_exchange(self, context, descriptor, reader, writer):
        writer.begin(reader.schema)
        for chunk in reader:
            writer.write_batch(chunk.data)


if __name__ == "__main__":
    identity = [Path(path).read_bytes() for path in sys.argv[1:]]
    server = Server(
        f"grpc+{'tls' if identity else 'tcp'}://127.0.0.1:0",
        tls_certificates=[identity] if identity else None,
    )
    print(f"127.0.0.1:{server.port}", flush=True)
    server.serve()

"""Times pyarrow's Flight client. Its one argument, if any, is a CA's certificate."""

import functools
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import timer
from flight_server import table_of
from pyarrow import flight


@functools.cache
def client_of(address):
    if len(sys.argv) == 1:
        return flight.connect(f"grpc+tcp://{address}")
    roots = Path(sys.argv[1]).read_bytes()
    return flight.connect(f"grpc+tls://{address}", tls_root_certs=roots)


def read(reader, size, keep):
    """Copies the batches into a new array, or only counts them."""
    array = np.empty(size, np.uint8) if keep else None
    done = 0
    for chunk in reader:
        count = chunk.data.num_rows
        if keep:
            array[done : done + count] = chunk.data.column(0).to_numpy()
        done += count
    assert done == size, f"{done} of {size} arrived"
    return array


def get(order):
    client, size = client_of(order.address), Path(order.input).stat().st_size
    ticket = flight.Ticket(json.dumps([order.input, order.batch_bytes]))
    return lambda keep: read(client.do_get(ticket), size, keep)


def exchange(order):
    client, table = client_of(order.address), table_of(order.input, order.batch_bytes)
    sender = ThreadPoolExecutor(1)

    def send(writer):
        writer.begin(table.schema)
        writer.write_table(table)
        writer.done_writing()

    def work(keep):
        writer, reader = client.do_exchange(flight.FlightDescriptor.for_command("echo"))
        with writer:
            sent = sender.submit(send, writer)
            array = read(reader, table.num_rows, keep)
            sent.result()
        return array

    return work


def into_array(prepare):
    def prepare_to_keep(order):
        work = prepare(order)
        return lambda keep: work(keep=True)

    return prepare_to_keep


if __name__ == "__main__":
    timer.serve(
        f"Arrow Flight {pa.__version__}",
        {
            "get": get,
            "get array": into_array(get),
            "exchange": exchange,
            "exchange array": into_array(exchange),
        },
    )

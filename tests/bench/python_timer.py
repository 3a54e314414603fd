"""Times the Python client, which reads its TLS settings from the environment."""

import itertools

import grpc
import posenc
import timer

# Bases that differ by too little to matter to a check, and that no cache has seen.
new_bases = (10000 + step * 1e-9 for step in itertools.count(1))


def fetcher(order, bases):
    client = posenc.Client(order.address, cache_dir=getattr(order, "cache_dir", False))
    return lambda keep: client.table(
        posenc.Sinusoidal(dim=order.dim, base=next(bases)),
        range(order.rows),
        order.dtype,
        framework="raw",
    )


if __name__ == "__main__":
    timer.serve(
        f"grpcio {grpc.__version__}",
        {
            "fetch": lambda order: fetcher(order, itertools.repeat(10000)),
            "fetch new": lambda order: fetcher(order, new_bases),
        },
    )

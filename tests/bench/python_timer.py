"""Times the Python client, which reads its TLS settings from the environment."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes  # noqa: F401  It gives NumPy the name "bfloat16".
import numpy as np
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


def in_halves(order):
    client, pool = posenc.Client(order.address, cache_dir=False), ThreadPoolExecutor(2)
    spec, half = posenc.Sinusoidal(dim=order.dim), order.rows // 2

    def work(keep):
        table = np.empty((order.rows, order.dim), order.dtype)

        def fetch(first):
            client.table(spec, range(first, first + half), out=table[first:][:half])

        list(pool.map(fetch, (0, half)))
        return table

    return work


def encoder(order):
    client = posenc.Client(order.address)
    x = np.fromfile(order.input, order.dtype).reshape(order.rows, order.dim)
    return lambda keep: client.encode(x, posenc.Sinusoidal(order.dim), framework="raw")


def maker(order, bases):
    return lambda keep: posenc.table(
        posenc.Sinusoidal(dim=order.dim, base=next(bases)),
        range(order.rows),
        order.dtype,
    ).view(np.uint8)


def into_out(order):
    spec = posenc.Sinusoidal(dim=order.dim)
    out = posenc.table(spec, range(order.rows), order.dtype)
    return lambda keep: posenc.table(spec, range(order.rows), out=out).view(np.uint8)


def rotate(order):
    spec = posenc.Rotary(order.spec["rotary"]["head_dim"], "half")
    x = np.fromfile(order.input, np.float32).reshape(1, order.rows, -1, spec.head_dim)
    out = np.zeros_like(x)
    return lambda keep: posenc.encode(x, spec, seq_axis=1, out=out)


def decode(order):
    """The disk cache is off, since it would only slow the server's side."""
    client = posenc.Client(order.address, cache_dir=False)
    spec = posenc.Sinusoidal(dim=order.dim)

    def work(keep):
        rows = [client.table(spec, [step], order.dtype) for step in range(order.rows)]
        return np.concatenate(rows).view(np.uint8) if keep else None

    return work


if __name__ == "__main__":
    timer.serve(
        f"NumPy {np.__version__}",
        {
            "fetch": lambda order: fetcher(order, itertools.repeat(10000)),
            "fetch new": lambda order: fetcher(order, new_bases),
            "halves": in_halves,
            "encode": encoder,
            "table": lambda order: maker(order, itertools.repeat(10000)),
            "new table": lambda order: maker(order, new_bases),
            "into out": into_out,
            "rotate": rotate,
            "decode": decode,
        },
    )

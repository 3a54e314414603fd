"""Streams beside Arrow Flight, and GetRows beside a health check, over three links."""

import sys

import numpy as np
from certificates import Authority, server_flags
from lab import HERE
from measure import Comparison, interleave, race
from tables import Table, check_same_bytes

BATCH_KIB = (256, 1024, 2048, 4096, 16384)
ROUND_TRIP_SECONDS = 0.002
# Like posenc's, Flight's processes reuse the memory of the messages that they free.
FLIGHT_HEAP = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(17 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
ONE_ROW = Table(1, 512, "float32")


def over_loopback(lab):
    return Link(lab).compare(small_calls=2000)


def over_tls(lab):
    return Link(lab, authority=Authority(lab.directory)).compare(small_calls=2000)


def over_delayed_link(lab):
    return Link(lab, round_trip=ROUND_TRIP_SECONDS).compare(small_calls=200)


class Link:
    """Both servers, and the timers of their clients, connected in the same way."""

    def __init__(self, lab, authority=None, round_trip=0):
        self.lab = lab
        self._round_trip = round_trip
        identity = authority.issue("server") if authority else ()
        roots = [authority.certificate] if authority else []
        addresses = [
            lab.server(*server_flags(identity) if authority else ()).address,
            lab.listener(
                lab.flight_python, HERE / "flight_server.py", *identity, **FLIGHT_HEAP
            ),
        ]
        self.address, self.flight_address = map(self.route_to, addresses)
        tls = {"POSENC_TLS_CA": str(authority.certificate)} if authority else {}
        self.cpp, self.health = lab.client_timer(**tls), lab.client_timer(**tls)
        self.python = lab.python_timer(**tls)
        self.flight = lab.timer(
            lab.flight_python, HERE / "flight_timer.py", *roots, **FLIGHT_HEAP
        )

    def route_to(self, address):
        """The address at which this link reaches a server on loopback."""
        if not self._round_trip:
            return address
        port, delay = address.rpartition(":")[2], self._round_trip / 2
        return self.lab.listener(sys.executable, HERE / "relay.py", port, delay)

    def compare(self, small_calls):
        found = []
        for table in self.lab.tables:
            found += self._downloads(table)
            found.append(self._encode(table))
        return [*found, *self._one_row(small_calls)]

    def _downloads(self, table):
        order = table.order("fetch", address=self.address)
        # Flight's server knows a table by the name of its file.
        served = self.lab.warm_up(self.cpp, order, str(table))
        table.check_formula(table.read(served))
        check_same_bytes(self.lab.warm_up(self.python, order, "ours"), served)
        yield Comparison(
            "Cached table to C++",
            "Flight `DoGet`",
            1.5,
            *self._beside_flight(table, self.cpp, "get", served),
        )
        yield Comparison(
            "Cached table into NumPy",
            "Flight into NumPy",
            1,
            *self._beside_flight(table, self.python, "get array", served),
        )
        served.unlink()

    def _encode(self, table):
        noise = table.write_noise(self.lab.directory / f"noise for {table}")
        order = table.order("encode", address=self.address, input=noise)
        encoded = self.lab.warm_up(self.cpp, order, "ours")
        table.check_formula(table.read(encoded) - table.read(noise))
        times = self._beside_flight(table, self.cpp, "exchange", noise)
        noise.unlink()
        return Comparison("`Encode` round trip", "Flight `DoExchange` echo", 1, *times)

    def _beside_flight(self, table, ours, work, data):
        kib = self.tune_flight(table, work, data)
        times = self.lab.race(table, ours, self.flight)
        return str(table), *times, f"batches of {kib / 1024:g} MiB"

    def tune_flight(self, table, work, data):
        """Prepares Flight's timer with its best batch size, and returns that in KiB."""

        def order(kib):
            address = self.flight_address
            return table.order(work, address=address, input=data, batch_bytes=kib << 10)

        def seconds_with(kib):
            self.flight.prepare(order(kib))
            return min(*race(2 if table.is_large else 7, self.flight)[0])

        best = min(BATCH_KIB, key=seconds_with)
        check_same_bytes(self.lab.warm_up(self.flight, order(best), "theirs"), data)
        return best

    def _one_row(self, calls):
        def warm_up(timer, work):
            order = ONE_ROW.order(work, address=self.address, calls=calls)
            return self.lab.warm_up(timer, order, work)

        ONE_ROW.check_formula(ONE_ROW.read(warm_up(self.cpp, "rows")))
        warm_up(self.health, "health")
        runs = interleave(self.lab.rounds, self.cpp.run, self.health.run)
        for percent in (50, 99):
            yield Comparison(
                f"`GetRows`, p{percent}",
                "health check",
                1 / 1.25,
                str(ONE_ROW),
                *np.percentile(runs, percent, axis=-1).tolist(),
            )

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
# docs/reference/cpp-client.md describes this setting.
ON_THE_CALLING_THREAD = {"GRPC_EXPERIMENTS": "-event_engine_client"}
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
        self.tuned_cpp = lab.client_timer(**tls, **ON_THE_CALLING_THREAD)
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
            found += self._encodes(table)
        return [*found, *self._one_row(small_calls)]

    def _downloads(self, table):
        order = table.order("fetch", address=self.address)
        # Flight's server knows a table by the name of its file.
        served = self.lab.warm_up(self.cpp, order, str(table))
        table.check_formula(table.read(served))
        for timer in (self.tuned_cpp, self.python):
            check_same_bytes(self.lab.warm_up(timer, order, "ours"), served)
        yield from self._beside_flight(
            table,
            ("Flight `DoGet`", "get", served),
            ("Cached table to C++", 1.3, self.cpp),
            ("Cached table to C++, tuned", 1.3, self.tuned_cpp),
        )
        yield from self._beside_flight(
            table,
            ("Flight into NumPy", "get array", served),
            ("Cached table into NumPy", 1.2, self.python),
        )
        served.unlink()

    def _encodes(self, table):
        noise = table.write_noise(self.lab.directory / f"noise for {table}")
        order = table.order("encode", address=self.address, input=noise)
        encoded = self.lab.warm_up(self.cpp, order, "encoded")
        table.check_formula(table.read(encoded) - table.read(noise))
        for timer in (self.tuned_cpp, self.python):
            check_same_bytes(self.lab.warm_up(timer, order, "ours"), encoded)
        target = 0.9 if self._round_trip else 1
        yield from self._beside_flight(
            table,
            ("Flight's echo", "exchange", noise),
            ("`Encode` from C++", target, self.cpp),
            ("`Encode` from C++, tuned", target, self.tuned_cpp),
        )
        yield from self._beside_flight(
            table,
            ("Flight's echo into NumPy", "exchange array", noise),
            ("`Encode` from NumPy", target, self.python),
        )
        noise.unlink()

    def _beside_flight(self, table, peer, *ours):
        """Each of `ours` is a name, its target at the large shapes, and a timer."""
        peer_name, work, data = peer
        note = f"batches of {self.tune_flight(table, work, data) / 1024:g} MiB"
        *times, theirs = self.lab.race(table, *(it[2] for it in ours), self.flight)
        for (name, target, _), seconds in zip(ours, times, strict=True):
            goal = target if table.is_large else None
            yield Comparison(name, peer_name, goal, str(table), seconds, theirs, note)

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

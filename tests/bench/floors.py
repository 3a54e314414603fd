"""The transport's rows with none of posenc's work, which shows what they can reach."""

import sys

import numpy as np
from lab import HERE, TEST_BIN_DIR
from measure import interleave, race, ratios
from report import markdown_table, spread
from tables import Table, check_same_bytes
from timer import Timer
from transport import FLIGHT_HEAP, ONE_ROW, ROUND_TRIP_SECONDS, Link

TABLE = Table(131072, 128, "float32")


def of_the_transport(lab):
    noise = TABLE.write_noise(lab.directory / "noise")
    near, far = Link(lab), Link(lab, round_trip=ROUND_TRIP_SECONDS)
    rows = [
        *_download(near, noise),
        *_round_trip(near, noise, "`Encode`"),
        *_round_trip(far, noise, "`Encode` with delay"),
        *_one_row(near),
    ]
    return markdown_table(
        ["Work", "Done by", "Milliseconds", "Ratio to the peer"], rows
    )


def _rows(work, names, times):
    """The last of `times` is the peer's."""
    for name, seconds in zip(names, times[:-1], strict=True):
        yield [work, name, spread(seconds, 1000), spread(ratios(times[-1], seconds))]


def _bare_server(link, *flags):
    program = TEST_BIN_DIR / "posenc-bare-server"
    return link.route_to(link.lab.listener(program, *flags, **FLIGHT_HEAP))


def _race_with_flight(link, work, noise, timers):
    link.tune_flight(TABLE, work, noise)
    return race(3 * link.lab.rounds, *timers, link.flight)


def _download(link, noise):
    lab = link.lab
    plain = Timer(lab.start(sys.executable, HERE / "socket_timer.py"))
    check_same_bytes(lab.warm_up(plain, TABLE.order("get", input=noise), "got"), noise)
    lab.warm_up(link.cpp, TABLE.order("fetch", address=link.address), "ours")
    times = _race_with_flight(link, "get", noise, [link.cpp, plain])
    return _rows(
        "Cached table to C++",
        ["posenc", "a plain TCP socket"],
        times,
    )


def _round_trip(link, noise, work):
    lab = link.lab
    order = TABLE.order("encode", address=link.address, input=noise)
    lab.warm_up(link.cpp, order, "ours")
    timers = {"posenc": link.cpp}
    for window, flags in (("a 1 MiB", ["--fixed-window"]), ("gRPC's own", [])):
        timers[f"a bare gRPC echo, with {window} window"] = timer = lab.client_timer()
        order = TABLE.order("echo", address=_bare_server(link, *flags), input=noise)
        check_same_bytes(lab.warm_up(timer, order, "echoed"), noise)
    times = _race_with_flight(link, "exchange", noise, timers.values())
    return _rows(work, timers, times)


def _one_row(link):
    lab = link.lab
    sides = [
        (link.cpp, "rows", link.address),
        (lab.client_timer(), "rows", _bare_server(link, "--fixed-window")),
        (link.health, "health", link.address),
    ]
    for timer, work, address in sides:
        lab.warm_up(timer, ONE_ROW.order(work, address=address, calls=1000), work)
    runs = interleave(lab.rounds, *(timer.run for timer, _, _ in sides))
    names = ["posenc", "bare gRPC, with a ready answer"]
    return _rows("`GetRows`, p50", names, np.median(runs, axis=-1).tolist())

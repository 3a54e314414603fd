"""Other routes for a table from Python: a Unix socket, and two replicas at once."""

import sys

from lab import HERE
from measure import race, ratios
from report import markdown_table, spread
from tables import Table, check_same_bytes

TABLE = Table(131072, 128, "float32")
LINK_BYTES_A_SECOND = 250e6


def beside_one_connection(lab):
    first, second = lab.server().address, lab.server().address
    socket = lab.server(listen=f"unix:{lab.directory}/socket").address
    slow = [_behind_a_slow_link(lab, address) for address in (first, second)]
    rows = [
        _compare(lab, "A Unix socket", first, "fetch", socket),
        _compare(
            lab, "Halves from two replicas", first, "halves", _both(first, second)
        ),
        _compare(
            lab,
            "The same, if each replica's link carries 2 Gbit/s",
            slow[0],
            "halves",
            _both(*slow),
        ),
    ]
    return markdown_table([str(TABLE), "Times as fast as one TCP connection"], rows)


def _both(*addresses):
    return "ipv4:" + ",".join(addresses)


def _behind_a_slow_link(lab, address):
    port = address.rpartition(":")[2]
    return lab.listener(sys.executable, HERE / "relay.py", port, 0, LINK_BYTES_A_SECOND)


def _compare(lab, name, usual_address, work, address):
    usual, other = lab.python_timer(), lab.python_timer()
    expected = lab.warm_up(usual, TABLE.order("fetch", address=usual_address), "usual")
    TABLE.check_formula(TABLE.read(expected))
    got = lab.warm_up(other, TABLE.order(work, address=address), "other")
    check_same_bytes(got, expected)
    race(3, usual, other)  # Either replica may get either half, and then caches it.
    return [name, spread(ratios(*race(2 * lab.rounds, usual, other)))]

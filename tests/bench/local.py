"""Getting a table from Python, beside computing it there with the usual recipe."""

from lab import HUGE_PAGES, PROCESSORS
from measure import Comparison
from tables import Table, check_close

CACHE_MIB = 512


def beside_the_recipe(lab):
    address = lab.server("--cache-size", f"{CACHE_MIB}MiB").address
    uncached, from_disk = lab.python_timer(), lab.python_timer()
    # A server that has been running recycles the blocks that its full cache evicts.
    filler = Table(CACHE_MIB << 8, 1024, "float32")
    uncached.prepare(filler.order("fetch new", address=address))
    uncached.run()

    # posenc's client and server may use every processor, and the disk cache uses one.
    works = [
        ("Uncached table into NumPy", 2, uncached, PROCESSORS, {"work": "fetch new"}),
        ("Python's disk cache", 10, from_disk, 1, {"cache_dir": lab.directory / "c"}),
    ]
    found = []
    for name, target, ours, threads, fields in works:
        peers = {
            "usual recipe": lab.torch_timer(threads),
            "the same, on huge pages": lab.torch_timer(threads, **HUGE_PAGES),
        }
        for table in lab.tables:
            if ours is uncached and not table.is_large:
                continue
            order = table.order("fetch", address=address) | fields
            values = table.read(lab.warm_up(ours, order, "ours"))
            for torch in peers.values():
                theirs = lab.warm_up(torch, table.order("recipe"), "theirs")
                check_close(values, table.read(theirs))
            our_times, *their_times = lab.race(table, ours, *peers.values())
            found += [
                Comparison(name, peer, target, str(table), our_times, times)
                for peer, times in zip(peers, their_times, strict=True)
            ]
    return found

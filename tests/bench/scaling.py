"""posenc beside itself: more rows, more clients, and awkward specs."""

import json
import math
from statistics import median

from lab import TEST_BIN_DIR
from measure import interleave, race, ratios
from report import markdown_table, spread, verdict
from tables import Table

# Specs that make many values tiny, zero or a tie, and other costly ones.
AWKWARD = {
    "base 1e300": {"base": 1e300},
    "scale π, base 1": {"base": 1, "position_scale": math.pi},
    "scale π/2, base 1": {"base": 1, "position_scale": math.pi / 2},
    "scale 2π/3, base 1": {"base": 1, "position_scale": 2 * math.pi / 3},
    "scale 2^-60, base 1": {"base": 1, "position_scale": 2.0**-60},
    "scale 0, amplitude 257": {"position_scale": 0, "amplitude": 257},
    "scale 1e-20, amplitude 1 + 2^-24": {
        "position_scale": 1e-20,
        "amplitude": 1.000000059604645,
    },
    "scale 1e-20, amplitude 257": {"position_scale": 1e-20, "amplitude": 257},
    "scale 2^-70, frequency shift -1e300": {
        "position_scale": 2.0**-70,
        "frequency_shift": -1e300,
    },
    "scale 2^-99, base 1, offset 1e-50": {
        "base": 1,
        "position_scale": 2.0**-99,
        "position_offset": 1e-50,
    },
    "scale π/3, base 1, amplitude 257": {
        "base": 1,
        "position_scale": math.pi / 3,
        "amplitude": 257,
    },
    "scale 29π/3, amplitude 257": {
        "position_scale": 30.368728984701335,
        "amplitude": 257,
    },
    "scale 2^-63, base 1, offset 2^53, amplitude 257 ÷ cos 2^-10": {
        "base": 1,
        "position_scale": 2.0**-63,
        "position_offset": 2.0**53,
        "amplitude": 257 / math.cos(2.0**-10),
    },
    "offset 0.1": {"position_offset": 0.1},
}
# Off the stepped path too, with slopes that are thirds of a tie.
AWKWARD_GRID = {
    "axes": [{"dim": 512, "position_divisor": 3 * 2.0**60}],
    "base": 1,
    "amplitude": 257,
}


def with_more_rows_and_clients(lab):
    rows = [*_ten_times_the_rows(lab), _many_clients(lab), _cold_ranks(lab)]
    return markdown_table(["Question", "Measured", "Target", ""], rows)


def with_awkward_specs(lab):
    awkward, usual = lab.kernel_timer(), lab.kernel_timer()

    def slowdown(spec, dtype):
        table = Table(8192, 512, dtype)
        awkward.prepare(table.order("new table", spec=spec))
        usual.prepare(table.order("new table"))
        return ratios(*race(3 * lab.rounds, awkward, usual))

    specs = {
        name: {"sinusoidal": {"dim": 512, **fields}} for name, fields in AWKWARD.items()
    }
    specs["a grid: divisor 3 × 2^60, base 1, amplitude 257"] = {"grid": AWKWARD_GRID}
    rows = []
    for name, spec in specs.items():
        seen = [slowdown(spec, dtype) for dtype in ("float32", "bfloat16")]
        rows.append([name, *map(spread, seen), verdict(max(map(median, seen)) <= 10)])
    heading = ["8192 × 512, time ÷ the paper's spec", "float32", "bfloat16"]
    return markdown_table([*heading, "At most 10"], rows)


def _few_rounds(lab):
    return min(lab.rounds, 3)


def _ten_times_the_rows(lab):
    """Both tables are larger than the cache, so both are built as they are sent."""
    servers = [lab.server("--cache-size", "16MiB") for _ in range(2)]
    timers = [lab.client_timer() for _ in servers]
    for rows, server, timer in zip((32768, 327680), servers, timers, strict=True):
        timer.prepare(
            Table(rows, 1024, "float32").order("fetch", address=server.address)
        )
        timer.run()
    short, long = race(lab.rounds, *timers)
    growth = ratios(long, short)
    yield [
        "Time for 1280 MiB ÷ for 128 MiB",
        spread(growth),
        "about 10: at most 11",
        verdict(median(growth) <= 11),
    ]
    small, large = (server.peak_resident_mib() for server in servers)
    yield [
        "The server's peak memory for each",
        f"{large:.0f} MiB and {small:.0f} MiB",
        "the same: within 10%",
        verdict(large <= 1.1 * small),
    ]


def _crowd(lab, server, *flags):
    program = lab.start(TEST_BIN_DIR / "posenc-crowd", server.address, *flags)
    summary = json.load(program.stdout)
    assert summary["failures"] == 0, summary
    return summary


def _many_clients(lab):
    server = lab.server()

    def calls_a_second(clients):
        summary = _crowd(lab, server, "--clients", clients, "--repeat-for", "1500ms")
        return summary["calls"] / summary["seconds"]

    _crowd(lab, server)
    many, two = interleave(
        _few_rounds(lab), lambda: calls_a_second(64), lambda: calls_a_second(2)
    )
    share = ratios(many, two)
    return [
        "Throughput of 64 C++ clients ÷ of 2, for a cached 16 MiB",
        spread(share),
        "at least 0.8",
        verdict(median(share) >= 0.8),
    ]


def _cold_ranks(lab):
    waits = [
        _crowd(lab, lab.server(), "--clients", 64)["seconds"]
        for _ in range(_few_rounds(lab))
    ]
    return ["Seconds until 64 cold ranks all have one 16 MiB", spread(waits), "", ""]

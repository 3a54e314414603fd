"""The kernels beside PyTorch and memcpy, each on one thread."""

import numpy as np
from lab import RECYCLED_MEMORY
from measure import Comparison
from tables import Table, check_close, check_same_bytes

ROTARY = {"rotary": {"head_dim": 128, "pairing": "PAIRING_HALF"}}
SCALE = 1.5
MEMCPY_TABLE = Table(8192, 4096, "float32")
TORCH_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def with_best_simd(lab):
    return _compare(lab, [], {})


def with_avx2(lab):
    best = lab.kernel_timer().description
    if best != "AVX-512":
        return f"Not run: this processor's best target is {best}, as measured above."
    return _compare(lab, ["AVX2"], TORCH_AVX2)


def _compare(lab, simd_target, variables):
    kernels, copier = lab.kernel_timer(*simd_target), lab.kernel_timer()
    lab.software.add(f"{kernels.description} kernels")
    usual = lab.torch_timer(**variables)
    recycling = lab.torch_timer(**variables, **RECYCLED_MEMORY)

    def beside_torch(table, work, torch, torch_work, torch_table=None, **more):
        torch_table = torch_table or table
        ours = lab.warm_up(kernels, table.order(work, **more), "ours")
        theirs = lab.warm_up(torch, torch_table.order(torch_work, **more), "theirs")
        check_close(table.read(ours), torch_table.read(theirs))
        return str(table), *lab.race(table, kernels, torch)

    def beside_memcpy(table):
        ours = lab.warm_up(kernels, table.order("table"), "ours")
        copy = lab.warm_up(copier, table.order("memcpy", input=ours), "theirs")
        check_same_bytes(copy, ours)
        return str(table), *lab.race(table, kernels, copier)

    found = []
    for table in lab.tables:
        in_float32 = Table(table.rows, table.dim, "float32")
        noise = table.write_noise(lab.directory / "noise")
        positions = lab.directory / "positions"
        scattered = np.random.default_rng(0).integers(131072, size=table.rows)
        scattered.astype(np.float64).tofile(positions)
        found += [
            Comparison(
                "Table kernel",
                "tuned PyTorch, float32",
                5 if table.is_large else 3,
                *beside_torch(table, "table", usual, "tuned", in_float32),
            ),
            Comparison(
                "New spec, with planning",
                "usual recipe",
                12 if table.is_large else 3,
                *beside_torch(table, "new table", usual, "recipe"),
            ),
            Comparison(
                "Scattered positions",
                "tuned PyTorch",
                2,
                *beside_torch(table, "scattered", usual, "tuned", input=positions),
            ),
            Comparison(
                "`add` with a scale",
                "`mul(out=)`, `add_`",
                1.4,
                *beside_torch(table, "apply", usual, "add", input=noise, scale=SCALE),
            ),
            Comparison(
                "`rotate`",
                "rotate-half",
                3,
                *beside_torch(
                    table, "apply", recycling, "rotate", input=noise, spec=ROTARY
                ),
            ),
        ]
        if table == MEMCPY_TABLE:
            found.append(
                Comparison("Table kernel", "`memcpy`", 1, *beside_memcpy(table))
            )
    return found

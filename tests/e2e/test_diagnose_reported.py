"""Faults from public bug reports, each beside the same dump from correct code."""

import pytest
from reported_faults import REPORTED


def run(diagnose, dumps):
    arrays = {flag.lstrip("-"): array for flag, array in dumps.arrays.items()}
    return diagnose(arrays.pop(""), *dumps.flags, **arrays)


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case.name)
def test_the_fault_is_named_first(diagnose, case):
    assert run(diagnose, case.build(False))["verdict"] == "ok"
    answer = run(diagnose, case.build(True))
    named = [answer.first["code"]]
    # Doubled positions and a second rotation give the very same data.
    if named == ["applied_twice"]:
        named += answer.first["equivalent_codes"]
    assert set(named) & set(case.codes)

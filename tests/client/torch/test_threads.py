"""Modules that grow while several threads use them."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import torch
from tensors import FIXED_KINDS, assert_same_bits, build, sample


def interrupt(first, second, line):
    """Runs `first`, and `second` on another thread when `first` is at its nth line.

    Returns both results, or None if `first` has fewer lines.
    """
    lines, started = itertools.count(), []

    def trace(frame, event, _argument):
        if not frame.f_code.co_filename.endswith(("_fixed.py", "_alibi.py")):
            return None
        if event == "line" and next(lines) == line:
            started.append(pool.submit(second))
            wait(started, timeout=0.2)  # It may need a lock that `first` holds.
        return trace

    with ThreadPoolExecutor(1) as pool:
        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            result = first()
        finally:
            sys.settrace(previous)
    return (result, started[0].result()) if started else None


@pytest.mark.parametrize("lengths", [(20, 50), (50, 20), (3, 50)])
@pytest.mark.parametrize("kind", FIXED_KINDS)
def test_two_threads_get_the_right_rows_however_they_interleave(server, kind, lengths):
    inputs = [sample(kind, length) for length in lengths]
    # While these live, a module that grows to their lengths makes no call.
    fixed = [build(kind, length) for length in (4, 20, 50)]
    expected = [fixed[-1](x) for x in inputs]
    for line in itertools.count():
        module = build(kind, 4, grow=True)
        results = interrupt(*(lambda x=x, m=module: m(x) for x in inputs), line)
        if results is None:
            break
        assert module.max_length >= 50
        for x, actual, right in zip(inputs, results, expected, strict=True):
            assert_same_bits(actual, right)
            assert_same_bits(module(x), right)
    assert line > 10


@pytest.mark.parametrize("cast", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("cast_first", [True, False])
def test_a_cast_and_growth_do_not_undo_each_other(server, cast, cast_first):
    x = sample("sinusoidal", 20, cast)
    fixed = [
        build("sinusoidal", n, dtype=t) for n in (4, 20) for t in (torch.float32, cast)
    ]
    for line in itertools.count():
        module = build("sinusoidal", 4, grow=True)
        calls = [lambda m=module: m(x.float()), lambda m=module: m.to(cast)]
        if interrupt(*(calls[::-1] if cast_first else calls), line) is None:
            break
        assert_same_bits(module.table, fixed[-1].table)
    assert line > 10
